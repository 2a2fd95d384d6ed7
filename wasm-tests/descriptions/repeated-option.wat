;; want: empty or repeated
;; describe: name: a, options: [{name: o, type: int, aliases: [o]}]
;; An alias is the name of an option.
