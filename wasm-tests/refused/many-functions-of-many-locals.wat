;; want: locals in all
;; Each of 2,000 functions is within the limit.
(module binary "\00asm\01\00\00\00"
  "\01\04\01\60\00\00" ;; one type
  "\03\d2\0f\d0\0f{{repeat 2000 "\\00"}}" ;; the functions
  "\0a\e2\5d\d0\0f{{repeat 2000 "\\05\\01\\88\\27\\7f\\0b"}}" ;; their bodies
)
