;; want: has control characters
;; describe: name: a, options: [{name: o, type: int, aliases: ["\e[2J"]}]
;; It would clear the screen.
