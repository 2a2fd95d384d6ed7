;; error: timeout
;; It never ends.
(func $fault (loop $again (br $again)))
