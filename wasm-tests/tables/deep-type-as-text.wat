;; want: nest more than 64
;; table: table: {columns: [{name: a, type: "{{repeat 100000 "ARRAY<"}}"}]}
;; Arrays nest 100,000 deep.
