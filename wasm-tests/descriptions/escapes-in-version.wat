;; want: has control characters
;; describe: name: a, version: "\e[2J"
;; It would clear the screen.
