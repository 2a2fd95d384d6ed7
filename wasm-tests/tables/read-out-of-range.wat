;; want: reads input column 1,
;; table: table: {columns: [{name: a, from: 0}]}, reads: [1]
;; The input has one column.
