;; error: timeout
;; It spends its time in a call that does nothing.
(import "wasi_snapshot_preview1" "sched_yield" (func $yield (result i32)))
(func $fault
  (loop $again (br_if $again (i32.eqz (call $yield)))))
