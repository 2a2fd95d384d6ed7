description:
  transform: double
  description: {name: double, options: [{name: column, type: string, default: "n"}]}

kept, dropped and failed rows:
  transform: double
  schema: id INT PRIMARY KEY, n BIGINT, note STRING
  table: id=id, n=n, note=note, doubled BIGINT; key id; reads n
  rows: [[1, 21, a], [2, -1, b], [3, null, c], [4, 4611686018427387904, d], [5, 4611686018427387903, null], [6, 0, f]]
  want: |
    0: 1, 21, "a", 42
    2: 3, null, "c", null
    3: error too big to double
    4: 5, 4611686018427387903, null, 9223372036854775806
    5: 6, 0, "f", 0

every row dropped:
  transform: double
  schema: n BIGINT
  rows: [[-1], [-9223372036854775808]]
  want: ""

every row failed:
  transform: double
  schema: n BIGINT
  rows: [[9223372036854775807], [9223372036854775807]]
  want: |
    0: error too big to double
    1: error too big to double

a request with long names and many columns:
  transform: double
  options: {column: größe_of_a_column_whose_name_is_longer_than_31_bytes}
  schema: >-
    a DECIMAL(38,10) NOT NULL COMMENT 'n', b VARCHAR(70000) DEFAULT 'x', c MAP<STRING,ARRAY<STRUCT<name BIGINT>>>,
    d INT UNIQUE, e TIMESTAMP(9), f INT, g INT, h INT, i INT, j INT, k INT, l INT, m INT, n BIGINT, o INT, p INT,
    `größe_of_a_column_whose_name_is_longer_than_31_bytes` BIGINT
  table: a=a, b=b, c=c, ..., doubled BIGINT; reads größe_of_a_column_whose_name_is_longer_than_31_bytes

a missing column: {transform: double, schema: N BIGINT, refused: column...}
a column of the wrong type: {transform: double, schema: n STRING, refused: column...}
