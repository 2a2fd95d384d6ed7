;; error: none
;; edit: ;; @table => (call $sleep)
;; It sleeps for an hour while it makes its table. Its rows still see the first instant.
(import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "clock_time_get" (func $clock (param i32 i64 i32) (result i32)))
(func $sleep
  (i64.store (i32.const 2072) (i64.const 3600000000000))
  (drop (call $poll (i32.const 2048) (i32.const 2112) (i32.const 1) (i32.const 2176))))
(func $fault
  (if (i32.ne (call $clock (i32.const 0) (i64.const 0) (i32.const 2200)) (i32.const 0)) (then (unreachable)))
  (if (i32.ne (i64.eq (i64.load (i32.const 2200)) (i64.const 946684800000000000)) (i32.const 1)) (then (unreachable))))
