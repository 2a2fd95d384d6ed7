;; want: unknown kind of element;
;; Only functions have a kind.
(module binary "\00asm\01\00\00\00"
  "\09\04\01\01\01\00" ;; a passive segment of kind 1
)
