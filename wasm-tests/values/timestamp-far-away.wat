;; want: a TIMESTAMP is outside the years
;; column: TIMESTAMP
;; It is some 290,000 years from now.
(data (i32.const 2048) "{{u32 0 0 -1 0x7fffffff}}")
(func $fault
  (call $data_at (i32.const 1) (i32.const 2048) (i32.const 48)))
