;; want: offsets fall at value 2
;; column: ARRAY<INT>
;; The last offset is -1.
(data (i32.const 2048) "{{u32 0 0 0 -1}}")
(func $fault
  (call $offsets_at (i32.const 1) (i32.const 2048)))
