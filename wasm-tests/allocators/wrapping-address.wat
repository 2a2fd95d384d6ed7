;; want: outside the guest's memory
;; The address and the size add up to a small number, in 32 bits.
(func $fault (param $size i32) (result i32)
  (i32.const -8))
