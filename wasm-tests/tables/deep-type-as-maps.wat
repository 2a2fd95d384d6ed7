;; want: nest more than 64
;; table: table: {columns: [{name: a, type: {{repeat 65 "{kind: ARRAY, fields: [{type: "}}INT{{repeat 65 "}]}"}}}]}
;; Arrays nest 65 deep.
