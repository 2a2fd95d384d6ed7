;; want: duplicate primary key column
;; table: table: {columns: [{name: a, from: 0}], primary_key: {columns: [a, a]}}
;; The key names one column twice.
