;; describe: name: a, options: [{name: o, type: string, default: "\x01\n"}]
;; error: none
;; A default may be a character that parts records.
