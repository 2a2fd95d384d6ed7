;; want: the source 4294967295
;; The sources are -1, 0, 1.
(data (i32.const 2048) "{{u32 -1 0 1}}")
(func $fault
  (call $sources_at (i32.const 2048)))
