;; want: the precision must be 1 to 38
;; table: table: {columns: [{name: a, type: {kind: DECIMAL, precision: 5, scale: 6}}]}
;; There is no DECIMAL(5,6).
