;; error: none
;; output: 0:7 1:8 2:9
;; The header and the values move to pages that did not exist when the call began.
(data (i32.const 2048) "{{u32 7 0 8 0 9 0}}")
(func $fault
  (drop (memory.grow (i32.const 100)))
  (memory.copy (i32.const 0x600100) (i32.const 2048) (i32.const 24))
  (call $data_at (i32.const 0) (i32.const 0x600100) (i32.const 24))
  (memory.copy (i32.const 0x600000) (i32.const 1024) (i32.const 32))
  (call $answer (i32.const 0x600000) (i32.const 32)))
