;; want: key that is not a string
;; It is {1: 1}.
(data (i32.const 2048) "\81\01\01")
(func $fault
  (call $answer (i32.const 2048) (i32.const 3)))
