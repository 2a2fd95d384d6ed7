;; want: outside the guest's memory
;; The validity bits are far away.
(func $fault
  (i32.store (i32.const 1060) (i32.const 0x7fffffff)))
