;; want: the precision must be 1 to 38
;; table: table: {columns: [{name: a, type: {kind: DECIMAL, precision: 0, scale: 0}}]}
;; There is no DECIMAL(0,0).
