;; want: outside the guest's memory
;; The reply is far away.
(func $fault
  (call $answer (i32.const 0x7fff0000) (i32.const 13)))
