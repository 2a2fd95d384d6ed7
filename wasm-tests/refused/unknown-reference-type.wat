;; want: the reference type 0x69
;; A table holds exception references.
(module binary "\00asm\01\00\00\00"
  "\04\04\01\69\00\00" ;; the table
)
