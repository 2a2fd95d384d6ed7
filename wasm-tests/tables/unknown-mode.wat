;; want: not a changelog mode
;; declares: kinds: true, changelog: sideways
;; There are four modes.
