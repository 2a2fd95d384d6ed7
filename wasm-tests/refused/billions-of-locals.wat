;; want: more than 5000 locals
;; A few bytes declare 2^32 - 1 of them.
(module binary "\00asm\01\00\00\00"
  "\01\04\01\60\00\00" ;; one type
  "\03\02\01\00" ;; one function
  "\0a\0a\01\08\01\ff\ff\ff\ff\0f\7f\0b" ;; its body
)
