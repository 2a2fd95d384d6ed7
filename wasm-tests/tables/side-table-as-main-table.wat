;; want: the id of another output
;; declares: side_tables: [{id: {database: default, schema: default, name: t}, columns: [{name: a, type: BIGINT}]}]
;; Its rows would mix with the main output.
