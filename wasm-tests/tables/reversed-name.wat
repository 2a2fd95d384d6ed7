;; want: has control characters
;; table: table: {columns: [{name: "\u202eelbuod", from: 0}]}
;; It would be shown from right to left.
