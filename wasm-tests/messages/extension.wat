;; want: extension
;; It holds an extension type.
(data (i32.const 2048) "\81\a1k\d4\01\00")
(func $fault
  (call $answer (i32.const 2048) (i32.const 6)))
