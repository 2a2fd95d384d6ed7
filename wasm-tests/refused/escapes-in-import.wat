;; want: it imports "\x1b[2J.\a"
;; The error names the import.
(import "\1b[2J" "\07" (func))
