;; want: beyond 4 GiB
;; Its maximum is 65,537 pages.
(module binary "\00asm\01\00\00\00"
  "\05\06\01\01\01\81\80\04" ;; the memory
)
