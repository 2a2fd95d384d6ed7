;; error: none
;; It looks for arguments, an environment, input, folders, files and sockets.
(import "wasi_snapshot_preview1" "args_sizes_get" (func $arguments (param i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "environ_sizes_get" (func $environment (param i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "fd_prestat_get" (func $folder (param i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "path_open" (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "sock_accept" (func $accept (param i32 i32 i32) (result i32)))
(data (i32.const 2100) "double.wat")
(func $fault
  (memory.fill (i32.const 2048) (i32.const 255) (i32.const 16))
  (if (i32.ne (call $arguments (i32.const 2048) (i32.const 2052)) (i32.const 0)) (then (unreachable)))
  (if (i32.ne (call $environment (i32.const 2056) (i32.const 2060)) (i32.const 0)) (then (unreachable)))
  (if (i32.ne (i64.eqz (i64.or (i64.load (i32.const 2048)) (i64.load (i32.const 2056)))) (i32.const 1)) (then (unreachable)))
  ;; 8 is EBADF, and 52 ENOSYS.
  (if (i32.ne (call $read (i32.const 0) (i32.const 2048) (i32.const 1) (i32.const 2064)) (i32.const 8)) (then (unreachable)))
  (if (i32.ne (call $write (i32.const 3) (i32.const 2048) (i32.const 1) (i32.const 2064)) (i32.const 8)) (then (unreachable)))
  (if (i32.ne (call $folder (i32.const 3) (i32.const 2064)) (i32.const 8)) (then (unreachable)))
  (if (i32.ne (call $open (i32.const 3) (i32.const 0) (i32.const 2100) (i32.const 10) (i32.const 0) (i64.const -1) (i64.const -1) (i32.const 0) (i32.const 2064)) (i32.const 52)) (then (unreachable)))
  (if (i32.ne (call $accept (i32.const 3) (i32.const 0) (i32.const 2064)) (i32.const 52)) (then (unreachable))))
