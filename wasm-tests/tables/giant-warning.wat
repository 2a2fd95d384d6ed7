;; declares: warnings: [{{repeat 400000 "x"}}]
;; error: none
;; shows: xxx...
;; It has 400,000 letters.
