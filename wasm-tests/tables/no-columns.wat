;; want: no columns
;; table: reads: [0]
;; A table needs one.
