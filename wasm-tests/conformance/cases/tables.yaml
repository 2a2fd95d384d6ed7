untouched:
  transform: reshape
  schema: &people id INT PRIMARY KEY, name STRING, age INT
  table: id=id, name=name, age=age; key id; no calls

the key follows a rename:
  {transform: reshape, schema: *people, options: {rename: {id: número}}, table: "número=id, name=name, age=age; key número; no calls"}

the key goes with its column:
  {transform: reshape, schema: *people, options: {remove: [id, age]}, table: "name=name; no calls"}

a copy is added, or replaces:
  {transform: reshape, schema: *people, options: {copy: {name: alias, id: age}}, table: "id=id, name=name, age=id, alias=name; key id; no calls"}

select orders columns:
  {transform: reshape, schema: *people, options: {rename: {age: years}, select: [years, id]}, table: "years=age, id=id; key id; no calls"}

a key of its own:
  {transform: reshape, schema: *people, options: {key: [age, name]}, table: "id=id, name=name, age=age; key age, name; no calls"}

no key:
  {transform: reshape, schema: *people, options: {key: []}, table: "id=id, name=name, age=age; no calls"}

a dropped table: {transform: reshape, options: {drop_table: true}, table: dropped}

copy an unknown column: {transform: reshape, options: {copy: {absent: b}}, refused: absent...}
rename an unknown column: {transform: reshape, options: {rename: {absent: b}}, refused: absent...}
remove an unknown column: {transform: reshape, options: {remove: [absent]}, refused: absent...}
select an unknown column: {transform: reshape, options: {select: [absent]}, refused: absent...}
a key on an unknown column: {transform: reshape, options: {key: [absent]}, refused: absent...}
rename onto another column: {transform: reshape, schema: *people, options: {rename: {age: name}}, refused: name...}

a computed column replaces its namesake, and ends the key:
  {transform: echo, schema: *people, table: "id INT, name STRING, age INT; reads age, id, name"}

multiplying ends the key:
  {transform: words, schema: s STRING PRIMARY KEY, table: "s=s, word STRING, place BIGINT; reads s"}
