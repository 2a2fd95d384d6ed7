;; want: side table "s", column "a": NULL in a NOT NULL column
;; declares: side_tables: [{id: {name: s}, columns: [{name: a, type: BIGINT}], primary_key: {columns: [a]}}]
;; A key is NOT NULL, and the row behind the side row fails in both tables.
(data (i32.const 2048) "{{u32 3 1 2100}}")
(data (i32.const 2100) "{{u32 3 2200 0 32768 24}}")
(data (i32.const 2200) "\05")
(func $fault
  (call $side_at (i32.const 2048)))
