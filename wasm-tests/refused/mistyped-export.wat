;; want: must be (i32, i32) -> (i64)
;; edit: "describe") (param i32 i32) => "describe") (param i32)
;; describe takes two arguments.
