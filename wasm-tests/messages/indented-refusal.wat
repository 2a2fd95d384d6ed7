;; want: no\n  \x1b[2J
;; error: refusal
;; Further lines are kept if they are indented.
(data (i32.const 2048) "\81\a5error\a9no\n  \1b[2J")
(func $fault
  (call $answer (i32.const 2048) (i32.const 17)))
