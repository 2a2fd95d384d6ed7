;; want: has control characters
;; table: table: {columns: [{name: a, from: 0}], primary_key: {name: "\e[2J", columns: [a]}}
;; It would clear the screen.
