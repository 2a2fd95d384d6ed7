;; want: side table "s": it has 4294967295 rows
;; declares: side_tables: [{id: {name: s}, columns: [{name: a, type: BIGINT}]}]
;; No memory could hold them.
(data (i32.const 2048) "{{u32 -1 1 1056}}")
(func $fault
  (call $side_at (i32.const 2048)))
