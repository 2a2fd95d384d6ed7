;; want: duplicate field name "x"
;; table: table: {columns: [{name: a, type: "STRUCT<x INT, x INT>"}]}
;; Two fields have one name.
