;; want: length is 1, not 2
;; column: MAP<INT,INT>
;; A map has 2 keys and 1 value.
(data (i32.const 2048) "{{u32 0 2 2 2}}")
(func $fault
  (call $offsets_at (i32.const 1) (i32.const 2048))
  (call $length_is (i32.const 2) (i32.const 2))
  (call $length_is (i32.const 3) (i32.const 1)))
