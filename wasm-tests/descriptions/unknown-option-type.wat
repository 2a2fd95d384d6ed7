;; want: unknown type "colour"
;; describe: name: a, options: [{name: o, type: colour}]
;; There are seven types.
