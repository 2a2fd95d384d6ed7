;; want: there is no global 1
;; The rewrite would give that index to its counter.
(func (global.set 1 (i64.const 0x7fffffffffffffff)))
