;; want: 2000 bytes long
;; table: table: {columns: [{name: {{repeat 2000 "a"}}, from: 0}]}
;; JSON would repeat it in every row.
