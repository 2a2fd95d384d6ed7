;; want: length is 2, not 3
;; The column is shorter than the batch.
(func $fault
  (i32.store (i32.const 1056) (i32.const 2)))
