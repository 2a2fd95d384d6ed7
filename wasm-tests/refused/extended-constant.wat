;; want: extended constant
;; They came after WebAssembly 2.0.
(global i32 (i32.add (i32.const 1) (i32.const 2)))
