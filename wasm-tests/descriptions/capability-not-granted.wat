;; want: `allow: [clock]`
;; describe: name: a, capabilities: [clock]
;; error: not-allowed
;; The job allows nothing.
