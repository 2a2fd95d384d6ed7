;; want: add up to more than the guest's memory limit
;; Each of three errors has the same 30 MiB of text.
(data (i32.const 2048) "{{u32 0 0 0x1e00000 1 0 0x1e00000 2 0 0x1e00000}}")
(func $fault
  (drop (memory.grow (i32.const 500)))
  (call $errors_at (i32.const 2048) (i32.const 3)))
