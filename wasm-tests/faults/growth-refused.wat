;; error: none
;; It asks for 4 GiB, is told no, and carries on.
(func $fault
  (if (i32.ne (memory.grow (i32.const 65000)) (i32.const -1)) (then (unreachable)))
  (if (i32.ne (memory.grow (i32.const -1)) (i32.const -1)) (then (unreachable))))
