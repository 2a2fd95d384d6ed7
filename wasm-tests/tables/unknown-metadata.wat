;; want: unknown metadata "password"
;; declares: metadata: [password]
;; Only event_time is offered.
