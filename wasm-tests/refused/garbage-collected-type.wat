;; want: a type that is not a function
;; They came after WebAssembly 2.0.
(type (struct (field i32)))
