;; want: the precision must be 0 to 9
;; table: table: {columns: [{name: a, type: {kind: TIME, precision: 10}}]}
;; There is no TIME(10).
