;; want: its values need 2147483647
;; column: STRING
;; The last string ends 2 GiB after the data.
(data (i32.const 2048) "{{u32 0 0 0 0x7fffffff}}")
(func $fault
  (call $offsets_at (i32.const 1) (i32.const 2048)))
