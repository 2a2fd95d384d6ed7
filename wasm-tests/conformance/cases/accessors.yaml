bool:
  transform: convert
  schema: v BOOLEAN
  options: {read: bool, type: "BOOLEAN"}
  rows: [[true], [null], [false]]
  want: |
    0: ..., true
    1: ..., null
    2: ..., false

int from TINYINT:
  transform: convert
  schema: v TINYINT
  options: {read: int, type: "BIGINT"}
  rows: [[-128], [null], [127]]
  want: |
    0: ..., -128
    1: ..., null
    2: ..., 127

int to TINYINT:
  transform: convert
  schema: v BIGINT
  options: {read: int, type: "TINYINT"}
  rows: [[-129], [-128], [null], [127], [128]]
  want: |
    0: error ...out...
    1: ..., -128
    2: ..., null
    3: ..., 127
    4: error ...out...

int from SMALLINT:
  transform: convert
  schema: v SMALLINT
  options: {read: int, type: "BIGINT"}
  rows: [[-32768], [null], [32767]]
  want: |
    0: ..., -32768
    1: ..., null
    2: ..., 32767

int to SMALLINT:
  transform: convert
  schema: v BIGINT
  options: {read: int, type: "SMALLINT"}
  rows: [[-32769], [-32768], [null], [32767], [32768]]
  want: |
    0: error ...out...
    1: ..., -32768
    2: ..., null
    3: ..., 32767
    4: error ...out...

int from INT:
  transform: convert
  schema: v INT
  options: {read: int, type: "BIGINT"}
  rows: [[-2147483648], [null], [2147483647]]
  want: |
    0: ..., -2147483648
    1: ..., null
    2: ..., 2147483647

int to INT:
  transform: convert
  schema: v BIGINT
  options: {read: int, type: "INT"}
  rows: [[-2147483649], [-2147483648], [null], [2147483647], [2147483648]]
  want: |
    0: error ...out...
    1: ..., -2147483648
    2: ..., null
    3: ..., 2147483647
    4: error ...out...

float from FLOAT:
  transform: convert
  schema: v FLOAT
  options: {read: float, type: "DOUBLE"}
  rows: [[0.1], [null], [NaN]]
  want: |
    0: ..., 0.10000000149011612
    1: ..., null
    2: ..., "NaN"

float to FLOAT:
  transform: convert
  schema: v DOUBLE
  options: {read: float, type: "FLOAT"}
  rows: [[0.1], [null], [16777217], ["-Infinity"]]
  want: |
    0: ..., 0.1
    1: ..., null
    2: ..., 16777216.0
    3: ..., "-Infinity"

float from an integer:
  transform: convert
  schema: v BIGINT
  options: {read: float, type: "DOUBLE"}
  rows: [[-3], [null], [9007199254740993]]
  want: |
    0: ..., -3.0
    1: ..., null
    2: ..., 9007199254740992.0

float from DECIMAL:
  transform: convert
  schema: v DECIMAL(38,20)
  options: {read: float, type: "DOUBLE"}
  rows: [["-19.99"], [null], ["0.3"], ["9007199254740993.00000000000000000001"], [0]]
  want: |
    0: ..., -19.99
    1: ..., null
    2: ..., 0.3
    3: ..., 9007199254740994.0
    4: ..., 0.0

decimal from an integer:
  transform: convert
  schema: v BIGINT
  options: {read: decimal, type: "DECIMAL(38,19)"}
  rows: [[-9223372036854775808], [null], [1]]
  want: |
    0: ..., -9223372036854775808.0000000000000000000
    1: ..., null
    2: ..., 1.0000000000000000000

decimal rounds half away from zero:
  transform: convert
  schema: v DECIMAL(10,4)
  options: {read: decimal, type: "DECIMAL(4,2)"}
  rows: [["1.005"], ["-1.005"], ["1.0049"], ["-0.004"], [null], ["99.995"], ["-99.994"]]
  want: |
    0: ..., 1.01
    1: ..., -1.01
    2: ..., 1.00
    3: ..., 0.00
    4: ..., null
    5: error ...out...
    6: ..., -99.99

decimal loses 38 digits:
  transform: convert
  schema: v DECIMAL(38,38)
  options: {read: decimal, type: "DECIMAL(1,0)"}
  rows: [["0.5"], ["-0.49999999999999999999999999999999999999"]]
  want: |
    0: ..., 1
    1: ..., 0

decimal overflows 128 bits:
  transform: convert
  schema: v DECIMAL(38,0)
  options: {read: decimal, type: "DECIMAL(38,10)"}
  rows: [["9999999999999999999999999999"], ["10000000000000000000000000000"], ["-99999999999999999999999999999999999999"], ["34028236692093846346337460744"]]
  want: |
    0: ..., 9999999999999999999999999999.0000000000
    1: error ...out...
    2: error ...out...
    3: error ...out...

string:
  transform: convert
  schema: v STRING
  options: {read: string, type: "STRING"}
  rows: [[é美😀], [null], [""]]
  want: |
    0: ..., "é美😀"
    1: ..., null
    2: ..., ""

bytes:
  transform: convert
  schema: v BYTES
  options: {read: bytes, type: "BYTES"}
  rows: [[AP8=], [null], [""]]
  want: |
    0: ..., "AP8="
    1: ..., null
    2: ..., ""

bytes from STRING:
  transform: convert
  schema: v STRING
  options: {read: bytes, type: "BYTES"}
  rows: [[é], [null]]
  want: |
    0: ..., "w6k="
    1: ..., null

time from DATE:
  transform: convert
  schema: v DATE
  options: {read: time, type: "TIMESTAMP"}
  rows: [["0000-01-01"], [null], ["2024-02-29"]]
  want: |
    0: ..., "0000-01-01T00:00:00"
    1: ..., null
    2: ..., "2024-02-29T00:00:00"

time from TIME:
  transform: convert
  schema: v TIME
  options: {read: time, type: "TIMESTAMP(9)"}
  rows: [["23:59:59.999999999"], [null]]
  want: |
    0: ..., "1970-01-01T23:59:59.999999999"
    1: ..., null

time to DATE:
  transform: convert
  schema: v TIMESTAMP
  options: {read: time, type: "DATE"}
  rows: [["1969-12-31T23:59:59.999999"], [null], ["9999-12-31T23:59:59"]]
  want: |
    0: ..., "1969-12-31"
    1: ..., null
    2: ..., "9999-12-31"

time to TIME:
  transform: convert
  schema: v TIMESTAMP_LTZ
  options: {read: time, type: "TIME"}
  rows: [["1969-12-31T23:59:59.999999Z"], [null]]
  want: |
    0: ..., "23:59:59.999999"
    1: ..., null

time to microseconds:
  transform: convert
  schema: v TIMESTAMP(9)
  options: {read: time, type: "TIMESTAMP_LTZ"}
  rows: [["1969-12-31T23:59:59.999999999"], [null]]
  want: |
    0: ..., "1969-12-31T23:59:59.999999Z"
    1: ..., null

time to nanoseconds:
  transform: convert
  schema: v TIMESTAMP
  options: {read: time, type: "TIMESTAMP(9)"}
  rows: [["1600-01-01T00:00:00"], ["2024-02-29T10:00:00.123456"], ["2263-01-01T00:00:00"]]
  want: |
    0: error ...out...
    1: ..., "2024-02-29T10:00:00.123456..."
    2: error ...out...

bool refuses INT: {transform: convert, schema: v INT, options: {read: bool, type: "BOOLEAN"}, refused: '"v"...INT...'}
int refuses DOUBLE: {transform: convert, schema: v DOUBLE, options: {read: int, type: "BIGINT"}, refused: '"v"...DOUBLE...'}
float refuses STRING: {transform: convert, schema: v STRING, options: {read: float, type: "DOUBLE"}, refused: '"v"...STRING...'}
decimal refuses DOUBLE: {transform: convert, schema: v DOUBLE, options: {read: decimal, type: "DECIMAL(5,2)"}, refused: '"v"...DOUBLE...'}
string refuses BYTES: {transform: convert, schema: v BYTES, options: {read: string, type: "STRING"}, refused: '"v"...BYTES...'}
bytes refuses DATE: {transform: convert, schema: v DATE, options: {read: bytes, type: "BYTES"}, refused: '"v"...DATE...'}
time refuses BIGINT: {transform: convert, schema: v BIGINT, options: {read: time, type: "DATE"}, refused: '"v"...BIGINT...'}
a missing column: {transform: convert, options: {read: int, type: BIGINT}, refused: '"v"...'}
an unknown type: {transform: convert, schema: v INT, options: {read: int, type: WHOLE}, refused: WHOLE...}
