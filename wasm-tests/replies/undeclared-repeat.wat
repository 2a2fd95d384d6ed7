;; want: `multiplies`
;; The sources are 0, 0, 2.
(data (i32.const 2048) "\00\00\00\00\00\00\00\00\02\00\00\00")
(func $fault
  (i32.store (i32.const 1040) (i32.const 2048)))
