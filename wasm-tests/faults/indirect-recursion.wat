;; want: stack overflow
;; host: 192
;; It calls itself through its table.
(table funcref (elem $fault))
(func $fault (call_indirect (i32.const 0)))
