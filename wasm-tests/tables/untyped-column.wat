;; want: unknown type
;; table: table: {columns: [{name: a}]}
;; It is neither computed nor untouched.
