;; want: limits itself to 64KiB
;; edit: "memory") 1 => "memory") 1 1
;; error: memory
;; It leaves itself no room for an argument.
