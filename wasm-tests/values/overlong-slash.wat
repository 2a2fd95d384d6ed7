;; want: column "c": a STRING is not UTF-8
;; column: STRING
;; A slash is spelled in two bytes.
(data (i32.const 2048) "{{u32 0 0 2 2}}")
(data (i32.const 2100) "\c0\af")
(func $fault
  (call $offsets_at (i32.const 1) (i32.const 2048))
  (call $data_at (i32.const 1) (i32.const 2100) (i32.const 2)))
