;; want: start at 1, not 0
;; column: STRING
;; The first offset is 1.
(data (i32.const 2048) "{{u32 1 1 1 1}}")
(func $fault
  (call $offsets_at (i32.const 1) (i32.const 2048)))
