;; want: sources fall
;; The sources are 1, 0, 2.
(data (i32.const 2048) "\01\00\00\00\00\00\00\00\02\00\00\00")
(func $fault
  (i32.store (i32.const 1040) (i32.const 2048)))
