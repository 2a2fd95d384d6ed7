;; want: not an i32 constant
;; A segment goes where a sum says.
(data (offset (i32.add (i32.const 1) (i32.const 2))) "a")
