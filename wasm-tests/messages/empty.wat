;; want: ends too early
;; It has no bytes.
(func $fault
  (call $answer (i32.const 0) (i32.const 0)))
