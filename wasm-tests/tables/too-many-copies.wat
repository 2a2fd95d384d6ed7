;; want: more than 256 times
;; table: table: {columns: [{{repeat 257 "{name: c#, from: 0},"}}]}
;; It returns nothing, and the sink would write every batch 257 times over.
