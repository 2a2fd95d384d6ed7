;; want: 4294967295 rows
;; No memory could hold them.
(func $fault
  (i32.store (i32.const 1024) (i32.const -1)))
