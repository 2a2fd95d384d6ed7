;; error: none
;; It hands the host addresses that are outside its memory, or wrap. 21 is EFAULT.
(import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "clock_time_get" (func $clock (param i32 i64 i32) (result i32)))
(import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
(data (i32.const 2048) "{{u32 -8 16}}")
(func $fault
  (if (i32.ne (call $write (i32.const 1) (i32.const -4) (i32.const 1) (i32.const 2064)) (i32.const 21)) (then (unreachable)))
  (if (i32.ne (call $write (i32.const 1) (i32.const 2048) (i32.const 1) (i32.const 2064)) (i32.const 21)) (then (unreachable)))
  (if (i32.ne (call $write (i32.const 1) (i32.const 2048) (i32.const 0) (i32.const -2)) (i32.const 21)) (then (unreachable)))
  (if (i32.ne (call $random (i32.const -8) (i32.const 16)) (i32.const 21)) (then (unreachable)))
  (if (i32.ne (call $clock (i32.const 0) (i64.const 0) (i32.const -4)) (i32.const 21)) (then (unreachable)))
  (if (i32.ne (call $poll (i32.const -24) (i32.const 2112) (i32.const 1) (i32.const 2064)) (i32.const 21)) (then (unreachable)))
  (if (i32.ne (call $poll (i32.const 2112) (i32.const -16) (i32.const 1) (i32.const 2064)) (i32.const 21)) (then (unreachable))))
