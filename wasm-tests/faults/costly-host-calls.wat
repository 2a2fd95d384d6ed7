;; error: timeout
;; allow: random
;; describe: name: a, capabilities: [random]
;; It has no loop and little code, so only the calls themselves can stop it.
(import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
(func $many {{repeat 100 "(drop (call $random (i32.const 0x20000) (i32.const 0x100000)))"}})
(func $fault
  (drop (memory.grow (i32.const 20)))
  {{repeat 100 "(call $many)"}})
