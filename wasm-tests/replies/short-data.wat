;; want: its values need 24
;; Three values do not fit in 23 bytes.
(func $fault
  (i32.store (i32.const 1072) (i32.const 23)))
