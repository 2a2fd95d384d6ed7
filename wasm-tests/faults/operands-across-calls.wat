;; want: stack overflow
;; host: 192
;; Each of its 16,000 frames has one local, and 500 operands that wait for the call.
(func $fault (call $descend (i32.const 16000)))
(func $descend (param $n i32)
  {{repeat 500 "(i32.const 4096) (i64.load (i32.const #)) "}}
  (if (local.get $n) (then (call $descend (i32.sub (local.get $n) (i32.const 1)))))
  {{repeat 500 "i64.store "}})
