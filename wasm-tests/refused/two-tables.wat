;; want: 2 tables
;; A guest has one at most.
(table 1 funcref)
(table 1 funcref)
