;; error: timeout
;; It fills a large table again and again.
(table 100000 funcref)
(func $fault (loop $again
  (table.fill (i32.const 0) (ref.null func) (i32.const 100000))
  (br $again)))
