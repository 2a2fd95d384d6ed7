;; want: not an i32 constant
;; A segment goes where a global says.
(data (global.get 0) "a")
