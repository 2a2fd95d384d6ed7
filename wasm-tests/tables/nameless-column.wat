;; want: column 1 has an empty name
;; table: table: {columns: [{from: 0}]}
;; A column needs a name.
