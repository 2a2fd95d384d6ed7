;; want: out of bounds memory access
;; It writes far outside its memory.
(func $fault (i32.store (i32.const -8) (i32.const 1)))
