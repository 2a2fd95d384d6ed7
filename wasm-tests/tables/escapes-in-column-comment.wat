;; want: has control characters
;; table: table: {columns: [{name: a, type: INT, comment: "\e[2J"}]}
;; It would clear the screen.
