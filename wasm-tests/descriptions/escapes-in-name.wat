;; want: has control characters
;; describe: name: "\e[2J"
;; It would clear the screen.
