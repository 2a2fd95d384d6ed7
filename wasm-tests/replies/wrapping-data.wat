;; want: outside the guest's memory
;; Its address and stated length add up to 0, in 32 bits.
(func $fault
  (call $data_at (i32.const 0) (i32.const 4096) (i32.const -4096)))
