;; want: has control characters
;; table: table: {columns: [{name: a, from: 0}]}, side_tables: [{id: {name: "\e[2J"}, columns: [{name: a, type: BIGINT}]}]
;; It would clear the screen.
