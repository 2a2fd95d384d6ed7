;; describe: name: a, help: "\e[2J", options: [{name: o, type: int, help: "\e[3J"}]
;; error: none
;; shows: \x1b[3J
;; Help is only ever shown, so it is escaped.
