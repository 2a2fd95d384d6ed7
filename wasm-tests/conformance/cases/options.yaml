description:
  transform: options
  description:
    name: options
    version: 1.2.3
    help: Shows its options.
    options:
      - {name: text, type: string, help: Any text, required: true, aliases: [label]}
      - {name: count, type: int, default: 3}
      - {name: ratio, type: float, default: 0.5}
      - {name: flag, type: bool, default: true}
      - {name: mode, type: string, choices: [fast, Safe], default: fast}
      - {name: names, type: list, default: [a, b]}
      - {name: pairs, type: map}
      - {name: tree, type: any}
      - {name: token, type: string, secret: true}

defaults:
  transform: options
  options: {text: ""}
  table: >-
    s=s, text STRING, count BIGINT, ratio DOUBLE, flag BOOLEAN, mode STRING,
    names STRING, pairs STRING, tree STRING, token BIGINT
  rows: [[x]]
  want: |
    0: "x", "", 3, 0.5, true, "fast", "a;b;", null, null, null

every option given:
  transform: options
  options:
    label: naïve 美
    count: 9223372036854775807
    ratio: -2
    flag: false
    mode: SAFE
    names: [x, "", "y, z"]
    pairs: {z: 1, a: two}
    tree: {b: [1, -1, -33, 200, -200, 70000, -70000, 5000000000, -5000000000], a: {c: null, d: true, e: 1.5, f: []}, g: text}
    token: swordfish
  rows: [[x]]
  want: |
    0: "x", "naïve 美", 9223372036854775807, -2.0, false, "Safe", "x;;y, z;", "z=1;a=two;", "{b=[1;-1;-33;200;-200;70000;-70000;5000000000;-5000000000;];a={c=null;d=true;e=float;f=[];};g=text;}", 9

zeros do not become defaults:
  transform: options
  options: {text: t, count: 0, ratio: 0, names: [], pairs: {}, tree: false}
  rows: [[x]]
  want: |
    0: "x", "t", 0, 0.0, true, "fast", "", "", "false", null

a required option is missing: {transform: options, refused: 'option "text" is required: Any text'}
a value is not among the choices: {transform: options, options: {text: t, mode: slow}, refused: 'option "mode" must be one of...'}

a refusal hides the secret:
  transform: options
  options: {text: t, count: -1, token: swordfish}
  refused: count is negative; the token is [secret]

a capability that is always needed:
  transform: context
  description: {name: context, options: [{name: clock, type: bool}], capabilities: [random]}

a capability that is not allowed: {transform: context, options: {clock: true}, allow: [random], refused: clock...}

the job's mode and zone:
  transform: context
  options: {clock: true}
  allow: [clock, random]
  changelog: retract
  time_zone: Asia/Kolkata
  table: s=s, changelog STRING, zone STRING; needs clock, random; retract
  rows: [[x]]
  want: |
    0: "x", "retract", "Asia/Kolkata"
