;; want: INT takes 0 nested types, not 1
;; table: table: {columns: [{name: a, type: {kind: INT, fields: [{type: INT}]}}]}
;; The host would look for nodes that a number has not.
