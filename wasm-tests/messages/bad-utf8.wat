;; want: not UTF-8
;; A string holds the byte ff.
(data (i32.const 2048) "\81\a1k\a1\ff")
(func $fault
  (call $answer (i32.const 2048) (i32.const 5)))
