;; want: build it for plain WebAssembly 2.0
;; A block gives an exception reference.
(module binary "\00asm\01\00\00\00"
  "\01\04\01\60\00\00" ;; one type
  "\03\02\01\00" ;; one function
  "\0a\07\01\05\00\02\69\0b\0b" ;; its body
)
