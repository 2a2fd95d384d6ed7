;; want: duplicate column name "a"
;; table: table: {columns: [{name: a, from: 0}, {name: a, from: 0}]}
;; Two columns have one name.
