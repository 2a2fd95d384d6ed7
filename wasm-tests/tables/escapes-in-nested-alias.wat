;; want: has control characters
;; table: table: {columns: [{name: a, type: {kind: ARRAY, fields: [{type: {kind: INT, alias: "\e[2J"}}]}}]}
;; It would clear the screen.
