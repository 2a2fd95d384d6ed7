;; want: not a MessagePack map
;; It is a list.
(data (i32.const 2048) "\90")
(func $fault
  (call $answer (i32.const 2048) (i32.const 1)))
