;; want: blocks nest deeper
;; 100,000 of them keep a compiler busy.
(func {{repeat 100000 "block "}}{{repeat 100000 "end "}})
