;; want: 1001 side tables
;; declares: side_tables: [{{repeat 1001 "{id: {name: s#}, columns: [{name: a, type: BIGINT}]},"}}]
;; Each costs the host something in every batch.
