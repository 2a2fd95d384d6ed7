;; want: outside the guest's memory
;; The nodes are far away.
(func $fault
  (i32.store (i32.const 1032) (i32.const -4)))
