;; want: it imports "wasi_snapshot_preview1.sock_open"
;; It is not in preview 1.
(import "wasi_snapshot_preview1" "sock_open" (func))
