;; want: column "c": a STRING is not UTF-8
;; column: STRING
;; output: 0:2 !1 !2
;; The buffer is UTF-8, but rows 1 and 2 each have half a character.
(data (i32.const 2048) "{{u32 0 0 1 2}}")
(data (i32.const 2100) "\c3\a9")
(func $fault
  (call $offsets_at (i32.const 1) (i32.const 2048))
  (call $data_at (i32.const 1) (i32.const 2100) (i32.const 2)))
