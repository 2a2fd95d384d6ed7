;; want: has control characters
;; describe: name: a, options: [{name: o, type: any, default: [{"\e[2J": 1}]}]
;; It would clear the screen.
