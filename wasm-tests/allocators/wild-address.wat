;; want: outside the guest's memory
;; The room is far away.
(func $fault (param $size i32) (result i32)
  (i32.const 0x7fff0000))
