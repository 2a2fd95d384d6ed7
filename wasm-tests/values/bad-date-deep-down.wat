;; want: a DATE is outside the years
;; column: ARRAY<STRUCT<d DATE>>
;; It is the last item of row 1, in a struct in an array.
(data (i32.const 2048) "{{u32 0 1 3 4}}")
(data (i32.const 2100) "{{u32 0 0 0x7fffffff 0}}")
(func $fault
  (call $offsets_at (i32.const 1) (i32.const 2048))
  (call $length_is (i32.const 2) (i32.const 4))
  (call $length_is (i32.const 3) (i32.const 4))
  (call $data_at (i32.const 3) (i32.const 2100) (i32.const 16)))
