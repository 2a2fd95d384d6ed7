;; want: tail calls
;; They came after WebAssembly 2.0.
(func $again (return_call $again))
