;; want: 4294967295 errors
;; No memory could hold them.
(func $fault
  (i32.store (i32.const 1044) (i32.const -1)))
