;; want: it has 2 nodes, but its computed columns need 3
;; column: ARRAY<INT>
;; An array comes without its items.
(func $fault
  (i32.store (i32.const 1028) (i32.const 2)))
