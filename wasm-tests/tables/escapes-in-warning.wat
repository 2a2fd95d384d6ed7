;; declares: warnings: ["\e[2J swordfish\nerror: x"]
;; error: none
;; shows: \x1b[2J [secret]\nerror: x
;; A warning is only ever shown, so it is escaped.
