;; want: version is not 1
;; There is only version 1.
(module binary "\00asm\02\00\00\00")
