;; error: none
;; It looks for the time and for random bytes, and finds the fixed ones.
(import "wasi_snapshot_preview1" "clock_time_get" (func $clock (param i32 i64 i32) (result i32)))
(import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
(global $seen (mut i32) (i32.const 0))
(func $fault
  (if (i32.ne (call $clock (i32.const 0) (i64.const 0) (i32.const 2048)) (i32.const 0)) (then (unreachable)))
  (if (i32.ne (i64.eq (i64.load (i32.const 2048)) (i64.const 946684800000000000)) (i32.const 1)) (then (unreachable)))
  (br_if 0 (global.get $seen))
  (global.set $seen (i32.const 1))
  (if (i32.ne (call $random (i32.const 2048) (i32.const 4)) (i32.const 0)) (then (unreachable)))
  (if (i32.ne (i32.load (i32.const 2048)) (i32.const 0xce7e87d9)) (then (unreachable))))
