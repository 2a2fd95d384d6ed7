;; error: none
;; shows: xxx... (the log is cut: a call may write 64KiB)
;; It writes one line of 4 MiB. The write is short, and the line and the log are cut.
(import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
(data (i32.const 2048) "{{u32 0x20000 0x400000}}")
(func $fault
  (drop (memory.grow (i32.const 70)))
  (memory.fill (i32.const 0x20000) (i32.const 120) (i32.const 0x400000))
  (drop (call $write (i32.const 2) (i32.const 2048) (i32.const 1) (i32.const 2040)))
  (if (i32.ne (i32.load (i32.const 2040)) (i32.const 0x100000)) (then (unreachable))))
