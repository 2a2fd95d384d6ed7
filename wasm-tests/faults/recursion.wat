;; want: stack overflow
;; host: 192
;; It calls itself for ever.
(func $fault (call $fault))
