;; error: none
;; The room ends within 8 bytes of the end of memory.
(func $fault (param $size i32) (result i32)
  (i32.and (i32.sub (i32.shl (memory.size) (i32.const 16)) (local.get $size)) (i32.const -8)))
