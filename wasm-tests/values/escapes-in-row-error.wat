;; want: \x1b[2J [secret]
;; It has an escape, a secret, and a line that could pass for the host's.
(data (i32.const 2048) "{{u32 1 2100 23}}")
(data (i32.const 2100) "\1b[2J swordfish\nerror: x")
(func $fault
  (call $errors_at (i32.const 2048) (i32.const 1)))
