;; want: build it for plain WebAssembly 2.0
;; They came after WebAssembly 2.0.
(tag $oops)
(func (throw $oops))
