;; want: has control characters
;; describe: name: a, options: [{name: "\e[2J", type: int}]
;; It would clear the screen.
