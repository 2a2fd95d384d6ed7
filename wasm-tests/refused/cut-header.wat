;; want: not a WebAssembly binary
;; It ends inside the version.
(module binary "\00asm\01")
