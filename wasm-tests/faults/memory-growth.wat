;; want: out of memory: limit 64MiB; raise --memory
;; error: memory
;; It takes all the memory that it can, then gives up.
(func $fault
  (loop $again (br_if $again (i32.ne (memory.grow (i32.const 16)) (i32.const -1))))
  (unreachable))
