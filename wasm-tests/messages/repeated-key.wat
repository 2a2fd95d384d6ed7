;; want: "k" twice
;; Two readers could disagree on which one counts.
(data (i32.const 2048) "\82\a1k\01\a1k\02")
(func $fault
  (call $answer (i32.const 2048) (i32.const 7)))
