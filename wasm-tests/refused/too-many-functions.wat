;; want: the limit is 50000
;; Each is empty, and costs a compiler kilobytes.
{{repeat 50001 "(func)"}}
