;; want: a TIME is outside the day
;; column: TIME
;; It is a nanosecond before midnight, on the wrong side.
(data (i32.const 2048) "{{u32 0 0 -1 -1}}")
(func $fault
  (call $data_at (i32.const 1) (i32.const 2048) (i32.const 48)))
