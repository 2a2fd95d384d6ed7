;; want: there is no function 8
;; The rewrite would give that index to a function of its own.
(global funcref (ref.func 8))
