;; want: more than 393216
;; Each nil takes one byte, and would become a column.
(data (i32.const 2048) "\81\a5table\81\a7columns\dd\00\0f\42\40")
(func $fault
  (drop (memory.grow (i32.const 40)))
  (memory.fill (i32.const 2069) (i32.const 0xc0) (i32.const 1000000))
  (call $answer (i32.const 2048) (i32.const 1000021)))
