;; want: has no id
;; declares: side_tables: [{columns: [{name: a, type: BIGINT}]}]
;; Nothing could be routed from it.
