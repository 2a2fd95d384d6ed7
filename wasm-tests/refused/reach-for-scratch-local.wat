;; want: there is no local 0
;; The rewrite would add that local.
(func (local.set 0 (i32.const 0)))
