;; want: stack overflow
;; host: 192
;; Each of its frames holds 4,000 locals.
(func $fault (local {{repeat 4000 "i64 "}}) (call $fault))
