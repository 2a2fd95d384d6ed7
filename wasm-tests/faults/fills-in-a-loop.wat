;; error: timeout
;; Each turn runs a few instructions, and fills 48 MiB.
(func $fault
  (drop (memory.grow (i32.const 800)))
  (loop $again
    (memory.fill (i32.const 65536) (i32.const 7) (i32.const 0x3000000))
    (br $again)))
