;; want: cannot be instantiated
;; A segment runs over the end.
(data (i32.const 65535) "ab")
