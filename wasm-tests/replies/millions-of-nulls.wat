;; want: add up to more than the guest's memory limit
;; column: ARRAY<BOOLEAN>
;; 128 million NULL booleans take 16 MiB in the guest, and gigabytes as values or text.
(data (i32.const 2048) "{{u32 0 0 0 0x8000000}}")
(func $fault
  (drop (memory.grow (i32.const 260)))
  (call $offsets_at (i32.const 1) (i32.const 2048))
  (call $length_is (i32.const 2) (i32.const 0x8000000))
  (call $validity_at (i32.const 2) (i32.const 0x20000))
  (call $data_at (i32.const 2) (i32.const 0x20000) (i32.const 0x1000000)))
