;; want: id has no name
;; table: table: {columns: [{name: a, from: 0}], id: {database: d}}
;; An id needs a name.
