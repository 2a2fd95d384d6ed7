;; want: bytes are left over
;; An engine might read them as something else.
(module binary "\00asm\01\00\00\00"
  "\01\02\00\00" ;; no types, then a zero
)
