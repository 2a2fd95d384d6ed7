;; want: table slots
;; It would take a gigabyte.
(table 134217728 funcref)
