;; want: deeper than 256
;; Maps nest 1,000 deep.
(data (i32.const 2048) "{{repeat 1000 "\\81\\a0"}}")
(func $fault
  (call $answer (i32.const 2048) (i32.const 2001)))
