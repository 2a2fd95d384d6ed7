;; want: UNIQUE_KEY: unknown column "b"
;; table: table: {columns: [{name: a, from: 0}], constraints: [{kind: UNIQUE_KEY, columns: [b]}]}
;; It names no column.
