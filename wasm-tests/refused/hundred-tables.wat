;; want: 100 tables
;; Together they would take 80 MB.
{{repeat 100 "(table 100000 funcref)"}}
