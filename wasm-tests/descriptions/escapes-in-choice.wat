;; want: has control characters
;; describe: name: a, options: [{name: o, type: string, choices: ["\e[2J"]}]
;; It would clear the screen.
