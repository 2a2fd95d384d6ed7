;; want: does not export its memory
;; edit: "memory" => "other"
;; A function has the name of the memory.
(func (export "memory"))
