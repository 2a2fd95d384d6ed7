;; want: unknown kind of data segment
;; There are three forms.
(module binary "\00asm\01\00\00\00"
  "\0b\03\01\03\00" ;; a segment of form 3
)
