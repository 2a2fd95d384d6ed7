;; want: not a Millrace transform
;; edit: millrace_abi_v1 => other
;; It is some other WebAssembly program.
