;; want: outside the guest's memory
;; An error for row 0 has a message far away.
(data (i32.const 2048) "\00\00\00\00\f0\ff\ff\ff\20\00\00\00")
(func $fault
  (i32.store (i32.const 1044) (i32.const 1))
  (i32.store (i32.const 1048) (i32.const 2048)))
