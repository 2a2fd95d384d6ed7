;; want: 1 bodies for 0 functions
;; A body belongs to no function.
(module binary "\00asm\01\00\00\00"
  "\01\04\01\60\00\00" ;; one type
  "\0a\04\01\02\00\0b" ;; a body
)
