;; want: has control characters
;; table: table: {columns: [{name: "\e[2J", from: 0}]}
;; It would clear the screen.
