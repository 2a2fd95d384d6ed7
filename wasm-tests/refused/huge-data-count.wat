;; want: 100001 data segments
;; An engine would make room for them.
(module binary "\00asm\01\00\00\00"
  "\0c\03\a1\8d\06" ;; the count
)
