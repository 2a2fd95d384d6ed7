;; error: none
;; It goes 5,000 calls deep and comes back, as an ordinary guest may.
(func $fault (drop (call $sum (i32.const 5000))))
(func $sum (param $n i32) (result i32)
  (if (result i32) (local.get $n)
    (then (i32.add (local.get $n) (call $sum (i32.sub (local.get $n) (i32.const 1)))))
    (else (i32.const 0))))
