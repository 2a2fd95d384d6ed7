;; error: timeout
;; It makes 2^60 calls, with no loop and a shallow stack.
(func $fault (call $fork (i32.const 60)))
(func $fork (param $n i32)
  (if (local.get $n) (then
    (call $fork (i32.sub (local.get $n) (i32.const 1)))
    (call $fork (i32.sub (local.get $n) (i32.const 1))))))
