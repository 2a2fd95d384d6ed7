;; want: outside the guest's memory
;; The values end one byte after memory does.
(func $fault
  (call $data_at (i32.const 0) (i32.sub (i32.shl (memory.size) (i32.const 16)) (i32.const 23)) (i32.const 24)))
