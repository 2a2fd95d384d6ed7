;; want: stack overflow
;; It calls itself for ever.
(func $fault (call $fault))
