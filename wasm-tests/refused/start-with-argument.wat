;; want: start function takes or returns
;; edit: (func $start => (func $start (param i32)
;; The host calls it with none.
