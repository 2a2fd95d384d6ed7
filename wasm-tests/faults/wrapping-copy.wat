;; want: out of bounds memory access
;; Its source wraps round to the start of memory.
(func $fault
  (memory.copy (i32.const 2048) (i32.const -4) (i32.const 8)))
