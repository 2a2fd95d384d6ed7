;; error: none
;; column: BYTES
;; The offsets, the data and the validity are the same unaligned bytes, as they may be.
(data (i32.const 2049) "{{u32 0 1 2 3}}")
(func $fault
  (call $offsets_at (i32.const 1) (i32.const 2049))
  (call $validity_at (i32.const 1) (i32.const 2053))
  (call $data_at (i32.const 1) (i32.const 2049) (i32.const 16)))
