;; want: no name
;; describe: help: x
;; A name is required.
