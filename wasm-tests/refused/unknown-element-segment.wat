;; want: unknown kind of element segment
;; There are eight forms.
(module binary "\00asm\01\00\00\00"
  "\09\06\01\08\41\00\0b\00" ;; a segment of form 8
)
