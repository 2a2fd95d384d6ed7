;; want: invalid module
;; The engine finds this one.
(func (result i32) (i64.const 0))
