;; want: the limit is 1024
;; describe: name: {{repeat 1025 "a"}}
;; It would fill every message.
