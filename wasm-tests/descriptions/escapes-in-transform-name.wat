;; want: has control characters
;; describe: name: a, transforms: ["\e[2J"]
;; It would clear the screen.
