;; error: none
;; It sleeps for a year, which takes no time.
(import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
(func $fault
  (i64.store (i32.const 2072) (i64.const 31536000000000000))
  (if (i32.ne (call $poll (i32.const 2048) (i32.const 2112) (i32.const 1) (i32.const 2176)) (i32.const 0)) (then (unreachable))))
