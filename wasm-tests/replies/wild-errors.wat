;; want: outside the guest's memory
;; They wrap round the end of the address space.
(func $fault
  (call $errors_at (i32.const -4) (i32.const 1)))
