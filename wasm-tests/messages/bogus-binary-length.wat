;; want: ends too early
;; In 8 bytes it claims a byte string of 4 billion.
(data (i32.const 2048) "\81\a1k\c6\ff\ff\ff\ff")
(func $fault
  (call $answer (i32.const 2048) (i32.const 8)))
