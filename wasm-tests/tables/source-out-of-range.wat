;; want: input column 1, but the input has 1
;; table: table: {columns: [{name: a, from: 1}]}
;; The input has one column.
