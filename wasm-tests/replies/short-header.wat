;; want: a header takes 32
;; The header is cut short.
(func $fault (call $answer (i32.const 1024) (i32.const 31)))
