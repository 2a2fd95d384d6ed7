;; want: has control characters
;; table: table: {columns: [{name: a, type: INT, options: {k: "\e[2J"}}]}
;; It would clear the screen.
