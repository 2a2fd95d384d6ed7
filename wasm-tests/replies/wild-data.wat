;; want: outside the guest's memory
;; The values are far away.
(func $fault
  (i32.store (i32.const 1068) (i32.const -8)))
