;; want: key "name" holds an integer, not a string
;; describe: name: 1
;; A name is a string.
