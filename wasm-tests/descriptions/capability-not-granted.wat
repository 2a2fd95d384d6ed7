;; want: `allow: [clock]`
;; describe: name: a, capabilities: [clock]
;; error: not-allowed
;; edit: ;; @table => (unreachable)
;; The job allows nothing, so the guest is not even asked for its table.
