;; want: integer divide by zero
;; Both engines word it alike.
(func $fault (i32.store (i32.const 2048) (i32.div_u (i32.const 1) (i32.load (i32.const 2048)))))
