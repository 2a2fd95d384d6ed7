;; want: choose from \x1b[2J [secret]
;; table: table: {columns: [{name: "\e[2J swordfish", from: 0}], partition_keys: [b]}
;; The error lists the columns, whose names have not been checked yet.
