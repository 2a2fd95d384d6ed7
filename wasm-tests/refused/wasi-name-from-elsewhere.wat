;; want: it imports "env.proc_exit"
;; The name is known, but not the module.
(import "env" "proc_exit" (func (param i32)))
