;; want: offsets fall
;; column: {{repeat 30 "STRUCT<s "}}STRING{{repeat 30 ">"}}
;; The fault is 30 structs down.
(data (i32.const 2048) "{{u32 0 2 1 3}}")
(func $fault
  (call $offsets_at (i32.const 31) (i32.const 2048)))
