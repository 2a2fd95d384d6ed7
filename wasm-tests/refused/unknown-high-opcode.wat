;; want: build it for plain WebAssembly 2.0
;; The opcode c5 is not assigned.
(module binary "\00asm\01\00\00\00"
  "\01\04\01\60\00\00" ;; one type
  "\03\02\01\00" ;; one function
  "\0a\05\01\03\00\c5\0b" ;; its body
)
