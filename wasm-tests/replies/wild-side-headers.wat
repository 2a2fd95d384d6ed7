;; want: outside the guest's memory
;; declares: side_tables: [{id: {name: s}, columns: [{name: a, type: BIGINT}]}]
;; They wrap round the end of the address space.
(func $fault
  (call $side_at (i32.const -16)))
