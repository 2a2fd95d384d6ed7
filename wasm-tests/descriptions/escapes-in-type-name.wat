;; want: has control characters
;; describe: name: a, types: ["\e[2J"]
;; It would clear the screen.
