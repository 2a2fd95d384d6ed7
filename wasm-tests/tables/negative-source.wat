;; want: input column -1
;; table: table: {columns: [{name: a, from: -1, type: BIGINT}]}
;; The host itself uses -1 for "computed".
