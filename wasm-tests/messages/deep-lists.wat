;; want: deeper than 256
;; Lists nest a million deep.
(data (i32.const 2048) "\81\a1k")
(func $fault
  (drop (memory.grow (i32.const 20)))
  (memory.fill (i32.const 2051) (i32.const 0x91) (i32.const 0x100000))
  (call $answer (i32.const 2048) (i32.const 0x100004)))
