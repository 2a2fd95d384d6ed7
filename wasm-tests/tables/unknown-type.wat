;; want: unknown type COLOUR
;; table: table: {columns: [{name: a, type: COLOUR}]}
;; The type is written as text.
