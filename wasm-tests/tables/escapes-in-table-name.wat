;; want: has control characters
;; table: table: {columns: [{name: a, from: 0}], id: {name: "\e[2J"}}
;; It would clear the screen.
