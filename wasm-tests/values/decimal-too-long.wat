;; want: more digits than DECIMAL(3,0) holds
;; column: DECIMAL(3,0)
;; 1000 has four digits.
(data (i32.const 2048) "{{u32 0 0 0 0 1000}}")
(func $fault
  (call $data_at (i32.const 1) (i32.const 2048) (i32.const 48)))
