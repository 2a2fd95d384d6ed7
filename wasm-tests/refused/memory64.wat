;; want: 64-bit memory
;; edit: "memory") 1 => "memory") i64 1
;; It came after WebAssembly 2.0.
