;; want: more than 393216
;; table: table: {columns: [{{repeat 7000 "{name: c#, type: \"INT[][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][]\"},"}}]}
;; host: 128
;; Each "[]" would become a type, in columns that are each within the limits.
