;; want: build it for plain WebAssembly 2.0
;; In one byte, its number would be that of a known instruction.
(module binary "\00asm\01\00\00\00"
  "\01\04\01\60\00\00" ;; one type
  "\03\02\01\00" ;; one function
  "\0a\07\01\05\00\fc\80\02\0b" ;; its body
)
