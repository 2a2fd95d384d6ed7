;; want: xxx...
;; error: refusal
;; Its reason has 60,000 letters.
(data (i32.const 2048) "\81\a5error\da\ea\60")
(func $fault
  (memory.fill (i32.const 2058) (i32.const 120) (i32.const 60000))
  (call $answer (i32.const 2048) (i32.const 60010)))
