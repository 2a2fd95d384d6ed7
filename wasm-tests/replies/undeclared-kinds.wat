;; want: `kinds`
;; It sets kinds without receiving them.
(func $fault
  (i32.store (i32.const 1036) (i32.const 2048)))
