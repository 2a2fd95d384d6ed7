;; want: the limit is 65536
;; It has 100,000 targets.
(func (br_table {{repeat 100000 "0 "}}(i32.const 0)))
