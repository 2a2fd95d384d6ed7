;; want: more than 393216
;; Each nil takes one byte, and would become an option.
(data (i32.const 2048) "\81\a7options\dd\00\10\00\00")
(func $fault
  (drop (memory.grow (i32.const 20)))
  (memory.fill (i32.const 2062) (i32.const 0xc0) (i32.const 0x100000))
  (call $answer (i32.const 2048) (i32.const 0x10000e)))
