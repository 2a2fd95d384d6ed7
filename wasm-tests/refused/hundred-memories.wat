;; want: 101 memories
;; A guest has one.
{{repeat 100 "(memory 1)"}}
