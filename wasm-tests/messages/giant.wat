;; want: the limit is 16 MiB
;; It is one byte too long.
(func $fault
  (drop (memory.grow (i32.const 300)))
  (call $answer (i32.const 0) (i32.const 0x1000001)))
