;; want: the precision must be 1 to 38
;; table: table: {columns: [{name: a, type: {kind: DECIMAL, precision: 39, scale: 0}}]}
;; There is no DECIMAL(39,0).
