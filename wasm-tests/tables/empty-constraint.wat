;; want: has no columns
;; table: table: {columns: [{name: a, from: 0}], constraints: [{kind: UNIQUE_KEY}]}
;; It has no columns.
