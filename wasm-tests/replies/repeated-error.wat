;; want: do not rise
;; Row 1 fails twice.
(data (i32.const 2048) "\01\00\00\00\00\00\00\00\00\00\00\00\01\00\00\00\00\00\00\00\00\00\00\00")
(func $fault
  (i32.store (i32.const 1044) (i32.const 2))
  (i32.store (i32.const 1048) (i32.const 2048)))
