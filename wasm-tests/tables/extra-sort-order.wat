;; want: 2 sort orders
;; table: table: {columns: [{name: a, from: 0}], constraints: [{kind: INDEX_KEY, columns: [a], descending: [true, true]}]}
;; There is one column to sort.
