numbers:
  transform: echo
  schema: a BOOLEAN, b TINYINT, c SMALLINT, d INT, e BIGINT, f FLOAT, g DOUBLE
  unchanged: true
  rows:
    - [true, 127, 32767, 2147483647, 9223372036854775807, "3.4028235e38", "1.7976931348623157e308"]
    - [false, -128, -32768, -2147483648, -9223372036854775808, "1e-45", "5e-324"]
    - [null, null, null, null, null, null, null]
    - [true, 0, 0, 0, 0, "-0.0", "-0.0"]
    - [false, -1, null, -1, null, NaN, "-Infinity"]

decimals:
  transform: echo
  schema: a DECIMAL(38,0), b DECIMAL(38,38), c DECIMAL(1,0), d DECIMAL(10,2)
  unchanged: true
  rows:
    - ["99999999999999999999999999999999999999", "0.99999999999999999999999999999999999999", 9, "99999999.99"]
    - ["-99999999999999999999999999999999999999", "-0.00000000000000000000000000000000000001", -9, "-0.01"]
    - [null, null, null, null]
    - ["-18446744073709551616", 0, 0, 0]

strings of every short length:
  transform: echo
  schema: a STRING, b BYTES
  unchanged: true
  rows:
    - ["", ""]
    - [null, null]
    - ["\0", AP8=]
    - [1234567, gICA]
    - ["12345678", null]
    - [123456789abcdef, ""]
    - [123456789abcdefg, /w==]
    - [123456789abcdefgh, AAAAAAAAAAAAAAAAAAAAAAAA]
    - [123456789abcdefg123456789abcdefg1, ""]
    - [é美😀 and then enough further text to pass the length at which any guest copies word by word, ""]

dates and times:
  transform: echo
  schema: a DATE, b TIME, c TIMESTAMP, d TIMESTAMP_LTZ, e TIMESTAMP(9), f TIMESTAMP_LTZ(7)
  table: a DATE, b TIME, c TIMESTAMP, d TIMESTAMP_LTZ, e TIMESTAMP(9), f TIMESTAMP_LTZ(7); reads...
  unchanged: true
  rows:
    - ["0000-01-01", "00:00:00", "0000-01-01T00:00:00", "0000-01-01T00:00:00Z", "1678-01-01T00:00:00.000000001", "1678-01-01T00:00:00Z"]
    - ["9999-12-31", "23:59:59.999999999", "9999-12-31T23:59:59.999999", "9999-12-31T23:59:59.999999Z", "2261-12-31T23:59:59.999999999", "2261-12-31T23:59:59.9999999Z"]
    - [null, null, null, null, null, null]
    - ["1969-12-31", "12:00:00", "1969-12-31T23:59:59.999999", "1970-01-01T00:00:00Z", "1969-12-31T23:59:59.999999999", "2024-02-29T10:00:00Z"]

arrays, maps and structs:
  transform: echo
  schema: a ARRAY<INT>, b MAP<STRING,BOOLEAN>, c STRUCT<x DECIMAL(5,2), y STRING>, d MAP<DATE,DOUBLE>
  unchanged: true
  rows:
    - [[1, null, 3], {z: true, a: null, "": false}, {x: "1.50", y: é}, {"2024-02-29": 1.5}]
    - [null, null, null, null]
    - [[], {}, {x: null, y: null}, {}]
    - [[1, 2, 3, 4, 5, 6, 7, 8, null], {k: false}, {x: "-999.99", y: ""}, null]

deep nesting:
  transform: echo
  schema: a ARRAY<ARRAY<STRING>>, b STRUCT<p STRUCT<q ARRAY<STRUCT<r BOOLEAN, s MAP<INT,ARRAY<BYTES>>>>>, t TIME>
  unchanged: true
  rows:
    - [null, null]
    - [[[a, null], null, [], [""]], {p: {q: [{r: true, s: {"1": [AA==, null], "2": null}}, null, {r: null, s: {}}]}, t: "10:00:00"}]
    - [[null], {p: null, t: null}]
    - [[], {p: {q: null}, t: "00:00:01"}]
    - [[[b]], {p: {q: [{r: false, s: null}]}, t: null}]

an alias is declared:
  transform: neighbours
  description: {name: neighbours, types: [ADDRESS]}

an alias is not defined: {transform: neighbours, schema: "home STRUCT<number INT, street STRING>", refused: ADDRESS...}

values of an alias:
  transform: neighbours
  types: {ADDRESS: "STRUCT<number INT, street STRING>"}
  schema: home ADDRESS
  table: home=home, next_door ARRAY<...>, by_street MAP<STRING,...INT>; reads home
  rows:
    - [{number: 2147483647, street: Last}]
    - [{number: 7, street: High}]
    - [{number: 1, street: null}]
    - [null]
    - [{number: null, street: Low}]
  want: |
    0: error ...next_door...
    1: {"number":7,"street":"High"}, [{"number":5,"street":"High"},{"number":9,"street":"High"}], {"High":7}
    2: error ...by_street...
    3: null, null, null
    4: {"number":null,"street":"Low"}, [{"number":null,"street":"Low"},{"number":null,"street":"Low"}], {"Low":null}

fields go by name:
  transform: neighbours
  types: {ADDRESS: "STRUCT<street STRING, number INT>"}
  schema: home ADDRESS
  rows: [[{number: 7, street: High}]]
  want: |
    0: {"street":"High","number":7}, [{"street":"High","number":5},{"street":"High","number":9}], {"High":7}
