;; want: does not declare `kinds`
;; declares: changelog: retract
;; It changes the mode without working on kinds.
