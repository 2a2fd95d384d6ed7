;; want: an error for row 3
;; There are three rows.
(data (i32.const 2048) "\03\00\00\00\00\00\00\00\00\00\00\00")
(func $fault
  (i32.store (i32.const 1044) (i32.const 1))
  (i32.store (i32.const 1048) (i32.const 2048)))
