;; want: outside the guest's memory
;; The room starts inside memory, and ends outside.
(func $fault (param $size i32) (result i32)
  (i32.sub (i32.shl (memory.size) (i32.const 16)) (i32.const 8)))
