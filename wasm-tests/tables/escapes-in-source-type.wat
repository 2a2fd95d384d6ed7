;; want: has control characters
;; table: table: {columns: [{name: a, type: INT, source_type: "\e[2J"}]}
;; It would clear the screen.
