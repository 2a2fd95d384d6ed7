;; want: no reason given
;; Its message is empty.
(data (i32.const 2048) "{{u32 1 0 0}}")
(func $fault
  (call $errors_at (i32.const 2048) (i32.const 1)))
