;; want: 65537 columns; the limit is 65536
;; host: 128
;; Each nil takes one byte, and becomes a column.
(data (i32.const 2048) "\81\a5table\81\a7columns\dd\00\01\00\01")
(func $fault
  (drop (memory.grow (i32.const 40)))
  (memory.fill (i32.const 2069) (i32.const 0xc0) (i32.const 65537))
  (call $answer (i32.const 2048) (i32.const 65558)))
