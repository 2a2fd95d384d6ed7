;; want: unknown kind "CHECK"
;; table: table: {columns: [{name: a, from: 0}], constraints: [{kind: CHECK, columns: [a]}]}
;; There are four kinds.
