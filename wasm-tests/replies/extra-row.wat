;; want: 4 rows for 3 input rows, and no sources
;; declares: multiplies: true
;; There is a fourth row, from nowhere.
(func $fault
  (call $rows_are (i32.const 4)))
