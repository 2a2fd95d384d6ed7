;; want: has control characters
;; table: table: {columns: [{name: a, type: {kind: STRUCT, fields: [{name: "\e[2J", type: INT}]}}]}
;; It would clear the screen.
