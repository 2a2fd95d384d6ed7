;; want: the id of another output
;; declares: side_tables: [{{repeat 2 "{id: {name: s}, columns: [{name: a, type: BIGINT}]},"}}]
;; Two have one id.
