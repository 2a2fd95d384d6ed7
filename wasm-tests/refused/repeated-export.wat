;; want: is exported twice
;; The host could check one, and an engine call the other.
(func (export "map_rows"))
