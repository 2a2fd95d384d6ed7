;; want: the precision must be 0 to 9
;; table: table: {columns: [{name: a, from: 1, type: {kind: TIME, precision: 12}}]}
;; input: n BIGINT, t TIME
;; TIME(12) has the layout of TIME, but is no type.
