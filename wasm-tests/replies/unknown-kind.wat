;; want: unknown kind 4
;; declares: kinds: true, changelog: raw
;; The kinds are 0, 4, 0.
(data (i32.const 2048) "\00\04\00")
(func $fault
  (call $kinds_at (i32.const 2048)))
