;; want: \x00\x00...
;; Its message is 48 MiB of zeros.
(data (i32.const 2048) "{{u32 1 0x20000 0x3000000}}")
(func $fault
  (drop (memory.grow (i32.const 800)))
  (call $errors_at (i32.const 2048) (i32.const 1)))
