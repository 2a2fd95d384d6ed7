;; want: has control characters
;; table: table: {columns: [{name: a, from: 0}], options: {"\e[2J": v}}
;; It would clear the screen.
