;; error: timeout
;; It sleeps for an hour, again and again.
(import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
(func $fault
  (i64.store (i32.const 2072) (i64.const 3600000000000))
  (loop $again
    (br_if $again (i32.eqz (call $poll (i32.const 2048) (i32.const 2112) (i32.const 1) (i32.const 2176))))))
