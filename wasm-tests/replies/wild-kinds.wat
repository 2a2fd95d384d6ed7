;; want: outside the guest's memory
;; declares: kinds: true
;; They wrap round the end of the address space.
(func $fault
  (call $kinds_at (i32.const -1)))
