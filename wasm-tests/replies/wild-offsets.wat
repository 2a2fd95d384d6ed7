;; want: outside the guest's memory
;; column: STRING
;; They wrap round the end of the address space.
(func $fault
  (call $offsets_at (i32.const 1) (i32.const -8)))
