;; want: out of memory: limit 64MiB
;; error: memory
;; It is refused memory, and hands it out all the same.
(func $fault (param $size i32) (result i32)
  (drop (memory.grow (i32.const 2000)))
  (i32.shl (memory.size) (i32.const 16)))
