;; want: outside the guest's memory
;; declares: multiplies: true
;; It may multiply rows, but no memory could hold their sources.
(func $fault
  (call $rows_are (i32.const -1))
  (call $sources_at (i32.const 32768)))
