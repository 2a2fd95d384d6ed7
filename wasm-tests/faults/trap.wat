;; want: executed an unreachable instruction\n    at fault\n
;; Its error names the function.
(func $fault (unreachable))
