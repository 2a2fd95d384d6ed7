;; want: a MAP has a NULL key
;; column: MAP<INT,INT>
;; Row 1 has one entry, whose key is NULL.
(data (i32.const 2048) "{{u32 0 0 1 1}}")
(func $fault
  (call $offsets_at (i32.const 1) (i32.const 2048))
  (call $length_is (i32.const 2) (i32.const 1))
  (call $length_is (i32.const 3) (i32.const 1))
  (call $validity_at (i32.const 2) (i32.const 32768)))
