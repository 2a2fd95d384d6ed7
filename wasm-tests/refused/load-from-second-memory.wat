;; want: build it for plain WebAssembly 2.0
;; A bit of the alignment says that a memory index follows.
(module binary "\00asm\01\00\00\00"
  "\01\04\01\60\00\00" ;; one type
  "\03\02\01\00" ;; one function
  "\0a\08\01\06\00\28\40\01\00\0b" ;; its body
)
