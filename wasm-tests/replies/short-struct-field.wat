;; want: length is 2, not 3
;; column: STRUCT<a INT, b INT>
;; A field is shorter than its struct.
(func $fault
  (call $length_is (i32.const 3) (i32.const 2)))
