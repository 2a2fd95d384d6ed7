;; want: is above its maximum
;; It starts with 2 pages, of 1.
(module binary "\00asm\01\00\00\00"
  "\05\04\01\01\02\01" ;; the memory
)
