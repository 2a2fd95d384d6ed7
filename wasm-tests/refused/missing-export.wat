;; want: does not export the function map_rows
;; edit: "map_rows" => "other"
;; It cannot map rows.
