;; want: a name that the host reserves
;; The rewrite gives this name to the start function.
(func (export "millrace:start"))
