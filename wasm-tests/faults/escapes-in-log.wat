;; error: none
;; shows: \x1b]0;x\a\r\u009b2J\u202e\xff [secret]
;; It sets the title, moves the cursor, reverses the line and prints a secret.
(import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
(data (i32.const 2048) "{{u32 2056 26}}")
(data (i32.const 2056) "\1b]0;x\07\0d\c2\9b2J\e2\80\ae\ff swordfish\n")
(func $fault
  (drop (call $write (i32.const 2) (i32.const 2048) (i32.const 1) (i32.const 2040))))
