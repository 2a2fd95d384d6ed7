;; want: no columns
;; declares: side_tables: [{id: {name: s}}]
;; It is checked as any table is.
