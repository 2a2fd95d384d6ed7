;; want: unknown capability "network"
;; describe: name: a, capabilities: [network]
;; There is no such thing to grant.
