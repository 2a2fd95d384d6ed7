;; want: build it for plain WebAssembly 2.0
;; It names memory 1.
(module binary "\00asm\01\00\00\00"
  "\01\04\01\60\00\00" ;; one type
  "\03\02\01\00" ;; one function
  "\0a\06\01\04\00\3f\01\0b" ;; its body
)
