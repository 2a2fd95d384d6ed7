;; want: `multiplies`
;; declares: drops: true
;; The sources are 0, 0, 2.
(data (i32.const 2048) "{{u32 0 0 2}}")
(func $fault
  (call $sources_at (i32.const 2048)))
