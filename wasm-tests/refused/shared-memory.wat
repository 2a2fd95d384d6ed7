;; want: shared
;; edit: "memory") 1 => "memory") 1 1 shared
;; Threads came after WebAssembly 2.0.
