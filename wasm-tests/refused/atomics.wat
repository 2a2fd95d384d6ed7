;; want: threads
;; They came after WebAssembly 2.0.
(func (drop (i32.atomic.load (i32.const 0))))
