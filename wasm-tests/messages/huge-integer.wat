;; want: beyond the signed 64-bit range
;; It holds 2^64 - 1.
(data (i32.const 2048) "\81\a1k\cf\ff\ff\ff\ff\ff\ff\ff\ff")
(func $fault
  (call $answer (i32.const 2048) (i32.const 12)))
