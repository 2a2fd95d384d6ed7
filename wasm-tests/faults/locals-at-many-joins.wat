;; want: stack overflow
;; host: 192
;; Its code is short, but each of 100 locals has a new value where each of 50 blocks ends.
(func $fault (call $descend (i32.const 1000)))
(func $descend (param $n i32) {{repeat 100 "(local $v# v128) "}}
  (if (local.get $n) (then (call $descend (i32.sub (local.get $n) (i32.const 1)))))
  {{repeat 50 "block (br_if 0 (i32.load (i32.const #))) "}}
  {{repeat 100 "(local.set $v# (v128.load (i32.const #))) "}}
  {{repeat 50 "end (call $pause) "}}
  {{repeat 100 "(v128.store (i32.const 4096) (local.get $v#)) "}})
(func $pause)
