;; want: a name is not UTF-8
;; An import is named by the byte ff.
(module binary "\00asm\01\00\00\00"
  "\01\04\01\60\00\00" ;; one type
  "\02\07\01\01\ff\01\61\00\00" ;; the import
)
