;; error: none
;; The room is in pages that did not exist when the call began.
(func $fault (param $size i32) (result i32)
  (drop (memory.grow (i32.const 100)))
  (i32.const 0x600000))
