;; want: the value type 0x69
;; A parameter is an exception reference.
(module binary "\00asm\01\00\00\00"
  "\01\05\01\60\01\69\00" ;; one type
)
