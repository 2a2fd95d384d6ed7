;; want: add up to more than the guest's memory limit
;; column: STRUCT<{{repeat 39 "f# BYTES, "}}last BYTES>
;; host: 80
;; Each of 40 fields is the same 8 MiB.
(data (i32.const 2048) "{{u32 0 0 0 0x800000}}")
(func $fault
  (drop (memory.grow (i32.const 130)))
  {{repeat 40 "(call $spread (i32.const #))"}})
(func $spread (param $field i32)
  (call $offsets_at (i32.add (local.get $field) (i32.const 2)) (i32.const 2048))
  (call $data_at (i32.add (local.get $field) (i32.const 2)) (i32.const 0) (i32.const 0x800000)))
