;; want: has control characters
;; table: table: {columns: [{name: a, from: 0}], constraints: [{name: "\e[2J", kind: INDEX_KEY, columns: [a]}]}
;; It would clear the screen.
