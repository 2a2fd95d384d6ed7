;; want: more digits than DECIMAL(38,0) holds
;; column: DECIMAL(38,0)
;; -2^127 has no positive twin.
(data (i32.const 2048) "{{u32 0 0 0 0 0 0 0 0x80000000}}")
(func $fault
  (call $data_at (i32.const 1) (i32.const 2048) (i32.const 48)))
