;; want: `allow: [random]`, or pass --allow random to apply
;; declares: capabilities: [random]
;; error: not-allowed
;; The job allows nothing.
