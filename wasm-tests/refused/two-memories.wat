;; want: 2 memories
;; A guest has one.
(memory 1)
