;; error: timeout
;; It runs little code, but moves 48 MiB with one instruction, 10,000 times.
(func $once (memory.copy (i32.const 65544) (i32.const 65536) (i32.const 0x3000000)))
(func $ten
  (call $once) (call $once) (call $once) (call $once) (call $once)
  (call $once) (call $once) (call $once) (call $once) (call $once))
(func $hundred
  (call $ten) (call $ten) (call $ten) (call $ten) (call $ten)
  (call $ten) (call $ten) (call $ten) (call $ten) (call $ten))
(func $thousand
  (call $hundred) (call $hundred) (call $hundred) (call $hundred) (call $hundred)
  (call $hundred) (call $hundred) (call $hundred) (call $hundred) (call $hundred))
(func $fault
  (drop (memory.grow (i32.const 800)))
  (call $thousand) (call $thousand) (call $thousand) (call $thousand) (call $thousand)
  (call $thousand) (call $thousand) (call $thousand) (call $thousand) (call $thousand))
