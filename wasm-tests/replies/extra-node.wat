;; want: it has 2 nodes
;; There is one computed column.
(func $fault
  (i32.store (i32.const 1028) (i32.const 2)))
