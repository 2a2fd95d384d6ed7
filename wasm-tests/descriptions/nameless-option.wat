;; want: empty or repeated
;; describe: name: a, options: [{type: int}]
;; An option needs a name.
