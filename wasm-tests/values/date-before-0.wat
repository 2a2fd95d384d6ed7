;; want: a DATE is outside the years
;; column: DATE
;; It is the last day of the year -1.
(data (i32.const 2048) "{{u32 -719528 -719529}}")
(func $fault
  (call $data_at (i32.const 1) (i32.const 2048) (i32.const 48)))
