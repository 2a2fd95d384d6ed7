;; want: cannot be instantiated
;; A segment runs over the end.
(table 1 funcref)
(elem (i32.const 1) $start)
