;; want: an integer is too large
;; It has more than 32 bits.
(module binary "\00asm\01\00\00\00"
  "\01\05\80\80\80\80\10" ;; 2^32 types
)
