;; want: only functions
;; The host offers none.
(import "wasi_snapshot_preview1" "memory" (memory 1))
