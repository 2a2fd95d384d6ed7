;; want: needs 4GiB to start, limit 64MiB
;; edit: "memory") 1 => "memory") 65536
;; error: memory
;; It starts with 4 GiB.
