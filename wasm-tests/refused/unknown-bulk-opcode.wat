;; want: build it for plain WebAssembly 2.0
;; The opcode fc 12 came after WebAssembly 2.0.
(module binary "\00asm\01\00\00\00"
  "\01\04\01\60\00\00" ;; one type
  "\03\02\01\00" ;; one function
  "\0a\07\01\05\00\fc\12\00\0b" ;; its body
)
