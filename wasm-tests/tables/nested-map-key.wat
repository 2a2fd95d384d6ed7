;; want: a MAP's key cannot be
;; table: table: {columns: [{name: a, type: "MAP<ARRAY<INT>,INT>"}]}
;; A key is a scalar.
