;; want: side table "s": row 2 has the source 7
;; declares: side_tables: [{id: {name: s}, columns: [{name: a, type: BIGINT}]}]
;; The side rows come from 0, 0 and 7.
(data (i32.const 2048) "{{u32 3 1 1056 0 2100}}")
(data (i32.const 2100) "{{u32 0 0 7}}")
(func $fault
  (call $side_at (i32.const 2048)))
