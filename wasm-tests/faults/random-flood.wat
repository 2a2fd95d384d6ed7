;; error: timeout
;; allow: random
;; describe: name: a, capabilities: [random]
;; It keeps the host busy making random bytes.
(import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
(func $fault (loop $again
  (br_if $again (i32.eqz (call $random (i32.const 8192) (i32.const 50000))))))
