;; want: loops nest deeper
;; 10,000 of them keep both compilers busy.
(func {{repeat 10000 "loop "}}{{repeat 10000 "end "}})
