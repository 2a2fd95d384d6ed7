;; want: length is 4, not 5
;; column: ARRAY<INT>
;; The offsets promise 5 items, and there are 4.
(data (i32.const 2048) "{{u32 0 1 2 5}}")
(func $fault
  (call $offsets_at (i32.const 1) (i32.const 2048))
  (call $length_is (i32.const 2) (i32.const 4)))
