;; want: a DATE is outside the years
;; column: DATE
;; It is the first day of the year 10000.
(data (i32.const 2048) "{{u32 2932896 2932897}}")
(func $fault
  (call $data_at (i32.const 1) (i32.const 2048) (i32.const 48)))
