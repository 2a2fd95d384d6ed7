;; want: more than 200000 elements
;; Each of three segments is within the limit.
(elem func {{repeat 70000 "0 "}})
(elem func {{repeat 70000 "0 "}})
(elem func {{repeat 70000 "0 "}})
