;; want: does not export its memory
;; edit: "memory" => "other"
;; The host could not pass it anything.
