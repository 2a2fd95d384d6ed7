;; want: primary key: unknown column "b"
;; table: table: {columns: [{name: a, from: 0}], primary_key: {columns: [b]}}
;; The key names no column.
