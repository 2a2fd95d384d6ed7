;; want: unknown capability "network"
;; declares: capabilities: [network]
;; There is no such thing to grant.
