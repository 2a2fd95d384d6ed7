;; error: none
;; Its memory grows under the host, which must not keep a stale view.
(func $fault
  (drop (memory.grow (i32.const 200)))
  (i32.store (i32.const 0xc00000) (i32.const 1)))
