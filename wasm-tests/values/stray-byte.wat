;; want: column "c": a STRING is not UTF-8
;; column: STRING
;; The byte ff is in no character.
(data (i32.const 2048) "{{u32 0 0 3 3}}")
(data (i32.const 2100) "a\ffb")
(func $fault
  (call $offsets_at (i32.const 1) (i32.const 2048))
  (call $data_at (i32.const 1) (i32.const 2100) (i32.const 3)))
