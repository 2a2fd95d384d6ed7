;; want: offsets fall at value 1
;; column: STRING
;; The offsets are 0, 2, 1, 3.
(data (i32.const 2048) "{{u32 0 2 1 3}}")
(func $fault
  (call $offsets_at (i32.const 1) (i32.const 2048)))
