;; want: ends too early
;; In 8 bytes it claims a map of 4 billion.
(data (i32.const 2048) "\81\a1k\df\ff\ff\ff\ff")
(func $fault
  (call $answer (i32.const 2048) (i32.const 8)))
