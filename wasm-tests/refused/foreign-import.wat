;; want: it imports "env.system"
;; Only WASI is offered.
(import "env" "system" (func))
