;; want: add up to more than the guest's memory limit
;; column: ARRAY<STRUCT<>>
;; They take no room in the guest.
(data (i32.const 2048) "{{u32 0 0 0 0x7fffffff}}")
(func $fault
  (call $offsets_at (i32.const 1) (i32.const 2048))
  (call $length_is (i32.const 2) (i32.const 0x7fffffff)))
