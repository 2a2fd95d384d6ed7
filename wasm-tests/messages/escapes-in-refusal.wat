;; want: \x1b[2J [secret]
;; error: refusal
;; It refuses with an escape, a secret, and a line that could pass for the host's.
(data (i32.const 2048) "\81\a5error\b7\1b[2J swordfish\nerror: x")
(func $fault
  (call $answer (i32.const 2048) (i32.const 31)))
