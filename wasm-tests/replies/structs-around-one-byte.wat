;; want: add up to more than the guest's memory limit
;; column: ARRAY<{{repeat 20 "STRUCT<s "}}TINYINT{{repeat 21 ">"}}
;; 8 million bytes are each wrapped in 20 structs, which take no room in the guest.
(data (i32.const 2048) "{{u32 0 0 0 0x800000}}")
(func $fault
  (drop (memory.grow (i32.const 130)))
  (call $offsets_at (i32.const 1) (i32.const 2048))
  {{repeat 21 "(call $length_is (i32.add (i32.const 2) (i32.const #)) (i32.const 0x800000))"}}
  (call $data_at (i32.const 22) (i32.const 0) (i32.const 0x800000)))
