;; want: NULL in a NOT NULL column
;; column: INT NOT NULL
;; Its validity bits are 1, 0, 1.
(data (i32.const 2048) "\05")
(func $fault
  (call $validity_at (i32.const 1) (i32.const 2048)))
