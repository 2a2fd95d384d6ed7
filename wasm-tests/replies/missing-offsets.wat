;; want: it has no offsets
;; column: STRING
;; A string column has none.
(func $fault
  (call $offsets_at (i32.const 1) (i32.const 0)))
