;; want: uses ABI version 2
;; edit: millrace_abi_v1 => millrace_abi_v2
;; Its marker is that of a later version.
