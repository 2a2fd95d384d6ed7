;; want: out of memory: limit 64MiB
;; error: memory
;; It is refused memory and returns 0, as malloc does.
(func $fault (param $size i32) (result i32)
  (drop (memory.grow (i32.const 2000)))
  (i32.const 0))
