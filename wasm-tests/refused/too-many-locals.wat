;; want: more than 5000 locals
;; An engine makes room for each.
(func (local {{repeat 5001 "i32 "}}))
