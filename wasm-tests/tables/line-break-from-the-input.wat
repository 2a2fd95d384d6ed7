;; table: reads: [0], table: {columns: [{name: "twice\nthe total", type: BIGINT}]}
;; error: none
;; input: `the\ntotal` BIGINT
;; It may repeat a control character that the user gave it.
