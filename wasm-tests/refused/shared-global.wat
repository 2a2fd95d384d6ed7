;; want: a shared global
;; Threads came after WebAssembly 2.0.
(module binary "\00asm\01\00\00\00"
  "\06\06\01\7f\02\41\00\0b" ;; the global
)
