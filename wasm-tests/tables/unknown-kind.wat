;; want: unknown type "COLOUR"
;; table: table: {columns: [{name: a, type: {kind: COLOUR}}]}
;; The type is written as a map.
