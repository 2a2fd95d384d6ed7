;; want: input row 0 has neither output nor an error
;; No row comes back.
(func $fault
  (call $rows_are (i32.const 0)))
