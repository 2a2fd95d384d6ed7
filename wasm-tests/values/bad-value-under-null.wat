;; column: DATE
;; error: none
;; What lies under a NULL fails no row.
(data (i32.const 2048) "{{u32 0 0x7fffffff}}")
(data (i32.const 2100) "\05")
(func $fault
  (call $data_at (i32.const 1) (i32.const 2048) (i32.const 12))
  (call $validity_at (i32.const 1) (i32.const 2100)))
