;; want: select
;; A select has one result.
(module binary "\00asm\01\00\00\00"
  "\01\04\01\60\00\00" ;; one type
  "\03\02\01\00" ;; one function
  "\0a\08\01\06\00\1c\02\7f\7f\0b" ;; its body
)
