;; want: `allow: [random]`
;; declares: capabilities: [random]
;; error: not-allowed
;; The job allows nothing.
