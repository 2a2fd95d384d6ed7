;; want: invalid table access
;; It asks for 200 million slots, and uses one as if it had them.
(table 1 funcref)
(func $fault
  (drop (table.grow (ref.null func) (i32.const 200000000)))
  (drop (table.get (i32.const 150000))))
