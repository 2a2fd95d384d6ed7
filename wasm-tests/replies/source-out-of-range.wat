;; want: the source 3
;; The sources are 0, 1, 3.
(data (i32.const 2048) "\00\00\00\00\01\00\00\00\03\00\00\00")
(func $fault
  (i32.store (i32.const 1040) (i32.const 2048)))
