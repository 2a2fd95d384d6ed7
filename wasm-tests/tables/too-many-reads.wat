;; want: reads more than 65536
;; table: table: {columns: [{name: a, from: 0}]}, reads: [{{repeat 65537 "0,"}}]
;; It asks for one column again and again.
