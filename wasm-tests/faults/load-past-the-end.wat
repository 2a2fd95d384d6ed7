;; want: out of bounds memory access
;; It reads one byte more than it has.
(func $fault
  (drop (i32.load (i32.sub (i32.shl (memory.size) (i32.const 16)) (i32.const 3)))))
