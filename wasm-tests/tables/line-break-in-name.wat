;; want: has control characters
;; table: table: {columns: [{name: "a\nsink: none", from: 0}]}
;; It would add a line of its own to the plan.
