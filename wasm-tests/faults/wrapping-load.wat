;; want: out of bounds memory access
;; Its address and offset add up to 0, in 32 bits.
(func $fault
  (drop (i32.load offset=0xfffffff0 (i32.const 16))))
