;; want: untouched, but its type is STRING
;; table: table: {columns: [{name: a, from: 0, type: STRING}]}
;; It calls a number a string, so that the host would read offsets that are not there.
