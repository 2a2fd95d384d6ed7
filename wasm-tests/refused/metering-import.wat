;; want: it imports "millrace.event"
;; The rewrite's own import is not for guests.
(import "millrace" "event" (func (param i32)))
