;; want: does not export the function map_rows
;; edit: "map_rows" => "other"
;; A global has the name of a function.
(global (export "map_rows") i32 (i32.const 0))
