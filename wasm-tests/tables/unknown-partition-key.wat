;; want: partition key: unknown column "b"
;; table: table: {columns: [{name: a, from: 0}], partition_keys: [b]}
;; It names no column.
