;; want: \n    at fff
;; The trace names a function of 100,000 letters.
(func $fault (@name "{{repeat 100000 "f"}}") (unreachable))
