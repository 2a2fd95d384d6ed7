;; want: outside the guest's memory
;; The sources are far away.
(func $fault
  (i32.store (i32.const 1040) (i32.const -1)))
