;; want: more than 2097152 values
;; Each of 3 million zeros takes one byte here, and many in the host.
(data (i32.const 2048) "\81\a1k\dd\00\30\00\00")
(func $fault
  (drop (memory.grow (i32.const 60)))
  (memory.fill (i32.const 2056) (i32.const 0) (i32.const 0x300000))
  (call $answer (i32.const 2048) (i32.const 0x300008)))
