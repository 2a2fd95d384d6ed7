;; want: code section: it claims 4294967295
;; An engine would make room for the entries before it reads them.
(module binary "\00asm\01\00\00\00"
  "\0a\05\ff\ff\ff\ff\0f" ;; a count, and nothing else
)
