;; error: none
;; It asks for too many random bytes, clocks that do not exist, and too few or too
;; many timers. 28 is EINVAL.
(import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "clock_time_get" (func $clock (param i32 i64 i32) (result i32)))
(import "wasi_snapshot_preview1" "clock_res_get" (func $resolution (param i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
(func $fault
  (drop (memory.grow (i32.const 20)))
  (if (i32.ne (call $random (i32.const 0x20000) (i32.const 0x100001)) (i32.const 28)) (then (unreachable)))
  (if (i32.ne (call $clock (i32.const 4) (i64.const 0) (i32.const 2048)) (i32.const 28)) (then (unreachable)))
  (if (i32.ne (call $resolution (i32.const 4) (i32.const 2048)) (i32.const 28)) (then (unreachable)))
  (if (i32.ne (call $poll (i32.const 2048) (i32.const 2112) (i32.const 0) (i32.const 2176)) (i32.const 28)) (then (unreachable)))
  (if (i32.ne (call $poll (i32.const 0x20000) (i32.const 0x20000) (i32.const 1025) (i32.const 2176)) (i32.const 28)) (then (unreachable))))
