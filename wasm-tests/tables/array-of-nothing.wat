;; want: ARRAY takes 1 nested types, not 0
;; table: table: {columns: [{name: a, type: {kind: ARRAY}}]}
;; Code that reads its element would find none.
