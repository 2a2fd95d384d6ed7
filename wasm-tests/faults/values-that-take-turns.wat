;; want: stack overflow
;; host: 192
;; Few values are live at once, but wazero gives each a place of its own in the frame.
(func $fault (call $descend (i32.const 40000)))
(func $descend (param $n i32)
  (if (local.get $n) (then (call $descend (i32.sub (local.get $n) (i32.const 1)))))
  {{repeat 100 "(i32.const 4096) (v128.load (i32.const #)) (call $pause) v128.store "}})
(func $pause)
