what a dropped or failed row wrote is forgotten:
  transform: obey
  table: s=s, before STRING, after BIGINT; reads s
  rows: [[fail], [null], [drop], [null], [é], [drop], [fail], [""], [drop]]
  want: |
    0: error told to fail
    1: null, null, null
    3: null, null, null
    4: "é", "é", 2
    6: error told to fail
    7: "", "", 0

the last value set counts:
  transform: obey
  rows: [[twice], [unset], [a], [unset], [twice]]
  want: |
    0: "twice", "second", 5
    1: "unset", null, 5
    2: "a", "a", 1
    3: "unset", null, 5
    4: "twice", "second", 5

a trap costs only its row:
  transform: obey
  rows: [[a], [trap], [fail], [b]]
  want: |
    0: "a", "a", 1
    1: trap
    2: error told to fail
    3: "b", "b", 1

logs:
  transform: obey
  rows: [[log], [a], [log]]
  log: [told to log, told to log]
  want: |
    0: "log", "log", 3
    1: "a", "a", 1
    2: "log", "log", 3

multiplied rows:
  transform: words
  rows: [[a b c], [""], [null], [" é  z"], [one]]
  want: |
    0: "a b c", "a", 0
    0: "a b c", "b", null
    0: "a b c", "c", 2
    3: " é  z", "é", null
    3: " é  z", "z", null
    4: "one", "one", 0

emitted rows are taken back:
  transform: words
  rows: [[a b c fail], [" d"], [e f g h i j k l m drop], [" n"], [o fail]]
  want: |
    0: error told to fail
    1: " d", "d", null
    3: " n", "n", null
    4: error told to fail

many rows from one:
  transform: words
  rows: [[a a a a a a a a a a a z]]
  want: |
    0: ..., "a", 0
    0: ..., "a", null
    0: ..., "a", 2
    0: ..., "a", null
    0: ..., "a", 4
    0: ..., "a", null
    0: ..., "a", 6
    0: ..., "a", null
    0: ..., "a", 8
    0: ..., "a", null
    0: ..., "a", 10
    0: ..., "z", null

side rows outlive a drop, but not a failure:
  transform: audit
  table: s=s; reads s; side seen s, copy
  rows: [[a], [fail], [drop], [null]]
  want: |
    0: "a"
    0: seen "a", 1
    0: seen "a", 2
    1: error told to fail
    2: seen "drop", 1
    2: seen "drop", 2
    3: null
    3: seen null, 1
    3: seen null, 2

kinds and event times:
  transform: kinds
  changelog: retract
  table: s=s, was STRING, at BIGINT; raw
  rows: [[a], [b], [c], [d]]
  kinds: [+I, -U, +U, -D]
  event_times: [1700000000000, null, 0, -1]
  want: |
    0: -D "a", "+I", 1700000000000
    1: -U "b", "-U", null
    2: +U "c", "+U", 0
    3: +I "d", "-D", -1
