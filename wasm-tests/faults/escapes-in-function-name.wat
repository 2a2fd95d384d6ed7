;; want: \n    at \x1b[2J error: [secret]\n
;; The trace names a function that would clear the screen and start a line of its own.
(func $fault (@name "\1b[2J\0aerror: swordfish") (unreachable))
