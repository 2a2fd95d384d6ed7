;; want: not aligned to 8
;; The address is odd.
(func $fault (param $size i32) (result i32)
  (i32.const 8193))
