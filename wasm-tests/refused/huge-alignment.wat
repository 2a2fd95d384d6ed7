;; want: align
;; It claims 2^32 bytes.
(module binary "\00asm\01\00\00\00"
  "\01\04\01\60\00\00" ;; one type
  "\03\02\01\00" ;; one function
  "\0a\07\01\05\00\28\20\00\0b" ;; its body
)
