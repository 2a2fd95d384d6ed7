;; want: the output is append-only
;; declares: kinds: true
;; The kinds are +I, -D, +I.
(data (i32.const 2048) "\00\03\00")
(func $fault
  (call $kinds_at (i32.const 2048)))
