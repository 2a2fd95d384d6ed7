;; want: negative length
;; table: table: {columns: [{name: a, type: STRING, length: -1}]}
;; A length counts characters.
