;; want: outside the guest's memory
;; Its address and length add up to 16, in 32 bits.
(func $fault
  (call $answer (i32.const -16) (i32.const 32)))
