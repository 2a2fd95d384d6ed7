;; error: timeout
;; It goes on asking for memory that it cannot have. That is no "out of memory".
(func $fault
  (loop $again (drop (memory.grow (i32.const 60000))) (br $again)))
