;; want: indirect call type mismatch
;; It calls a function as if it took an argument.
(table funcref (elem $fault))
(func $fault
  (call_indirect (param i32) (i32.const 1) (i32.const 0)))
