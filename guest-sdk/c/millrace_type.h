// Part of millrace.h: the types of columns, and their spellings.
#ifndef MILLRACE_TYPE_H
#define MILLRACE_TYPE_H

#include "millrace_value.h"

typedef enum {
  MR_BOOLEAN = 1,
  MR_TINYINT,
  MR_SMALLINT,
  MR_INT,
  MR_BIGINT,
  MR_FLOAT,
  MR_DOUBLE,
  MR_DECIMAL,
  MR_STRING,
  MR_BYTES,
  MR_DATE,
  MR_TIME,
  MR_TIMESTAMP,
  MR_TIMESTAMP_LTZ,
  MR_ARRAY,
  MR_MAP,
  MR_STRUCT,
} mr_kind;

typedef struct mr_column mr_column;

typedef struct {
  mr_kind kind;
  int precision, scale; // precision is -1 where none was declared
  mr_str alias;
  size_t field_count;
  mr_column *fields; // an ARRAY's element, a MAP's key and value, or a STRUCT's fields
} mr_type;

struct mr_column {
  mr_str name;
  mr_type type;
};

// Each kind's printed name comes first.
static const char *const mr__spellings[] = {
    "",
    "BOOLEAN BOOL",
    "TINYINT BYTE",
    "SMALLINT SHORT INT2",
    "INT INTEGER INT4",
    "BIGINT LONG INT8",
    "FLOAT REAL FLOAT4",
    "DOUBLE FLOAT8",
    "DECIMAL NUMERIC DEC",
    "STRING VARCHAR CHAR CHARACTER TEXT",
    "BYTES BINARY VARBINARY BLOB BYTEA",
    "DATE",
    "TIME",
    "TIMESTAMP DATETIME",
    "TIMESTAMP_LTZ TIMESTAMPTZ TIMESTAMP_TZ",
    "ARRAY",
    "MAP",
    "STRUCT ROW",
};

MR__FN mr_str mr__kind_name(mr_kind kind) {
  mr_str name;
  mr_cut(mr__spellings[kind], " ", &name, NULL);
  return name;
}

MR__FN mr_kind mr__kind_named(mr_str name) {
  for (mr_kind kind = MR_BOOLEAN; kind <= MR_STRUCT; kind++)
    for (mr_str rest = mr_text(mr__spellings[kind]), word; mr_split(&rest, " ", &word);)
      if (mr_equal(word, name)) return kind;
  return 0;
}

MR__HOT bool mr__is_integer(mr_kind kind) { return kind >= MR_TINYINT && kind <= MR_BIGINT; }
MR__HOT bool mr__is_temporal(mr_kind kind) { return kind >= MR_DATE && kind <= MR_TIMESTAMP_LTZ; }
MR__HOT mr_type mr__plain_type(mr_kind kind) { return (mr_type){.kind = kind, .precision = -1}; }

// mr_type_text spells a type, for a message.
MR__FN mr_str mr_type_text(mr_type type) {
  mr_builder b = {0};
  mr_append(&b, mr__kind_name(type.kind));
  if (type.kind == MR_DECIMAL) mr_append(&b, mr_format("(%d,%d)", type.precision, type.scale));
  else if (type.precision >= 0) mr_append(&b, mr_format("(%d)", type.precision));
  for (size_t i = 0; i < type.field_count; i++) {
    mr_append(&b, !i ? "<" : type.kind == MR_MAP ? "," : ", ");
    if (type.kind == MR_STRUCT) mr_append(&b, type.fields[i].name, " ");
    mr_append(&b, mr_type_text(type.fields[i].type), i + 1 == type.field_count ? ">" : "");
  }
  return b.text;
}

MR__FN mr_type mr__read_type(mr_value tree);

// mr__read_columns reads a table's columns or a type's fields, as a STRUCT.
MR__FN mr_type mr__read_columns(mr_value list) {
  mr_type type = mr__plain_type(MR_STRUCT);
  for (size_t i = 0; i < mr_len(list); i++) {
    mr_value field = mr_item(list, i);
    MR__APPEND(type.fields, type.field_count,
               (mr_column){mr_as_string(mr_field(field, "name")), mr__read_type(mr_field(field, "type"))});
  }
  return type;
}

MR__FN mr_type mr__read_type(mr_value tree) {
  mr_type type = mr__read_columns(mr_field(tree, "fields"));
  mr_value precision = mr_field(tree, "precision");
  type.kind = mr__kind_named(mr_as_string(mr_field(tree, "kind")));
  type.precision = precision.tag == MR_IS_NULL ? -1 : (int)mr_as_int(precision);
  type.scale = (int)mr_as_int(mr_field(tree, "scale"));
  type.alias = mr_as_string(mr_field(tree, "alias"));
  return type;
}

MR__FN mr_value mr__type_tree(mr_type type);

MR__FN mr_value mr__columns_tree(mr_type type) {
  mr_value list = MR_NULL;
  for (size_t i = 0; i < type.field_count; i++)
    mr_push(&list, mr_map("name", type.fields[i].name, "type", mr__type_tree(type.fields[i].type)));
  return list;
}

MR__FN mr_value mr__type_tree(mr_type type) {
  return mr_map("kind", mr__kind_name(type.kind), "precision",
                type.precision < 0 ? MR_NULL : mr_value_of(type.precision), "scale", type.scale, "alias", type.alias,
                "fields", mr__columns_tree(type));
}

// An mr__parser reads the type grammar. At its first fault it skips the rest of the text.
// The host checks that what it read makes sense.
typedef struct {
  mr_str rest, error;
  mr_value aliases;
} mr__parser;

MR__FN void mr__parse_fail(mr__parser *p, mr_str why) {
  if (!p->error.len) p->error = why;
  p->rest.len = 0;
}

MR__FN void mr__expected(mr__parser *p, const char *what) {
  mr_str rest = mr_trim(p->rest);
  mr__parse_fail(p, rest.len ? mr_join("expected ", what, " at \"", rest, "\"")
                             : mr_join("expected ", what, " at the end"));
}

// mr__token takes a word, a quoted name or one other character.
MR__FN mr_str mr__token(mr__parser *p) {
  mr_str s = mr_trim(p->rest);
  size_t n = 0;
  for (char c; n < s.len &&
               (c = s.data[n], mr__is_digit(c) || c == '_' || c & 0x80 || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z'));)
    n++;
  if (s.len && (s.data[0] == '`' || s.data[0] == '"')) {
    while (n < s.len && s.data[n] == s.data[0]) { // a doubled quote goes on
      for (n++; n < s.len && s.data[n] != s.data[0];) n++;
      n++;
    }
  }
  p->rest = mr_slice(s, n ? n : 1, s.len);
  return mr_slice(s, 0, n ? n : 1);
}

// mr__accept takes the tokens of `words`, in any letter case, if they all come next.
MR__FN bool mr__accept(mr__parser *p, const char *words) {
  mr__parser ahead = *p;
  for (mr_str rest = mr_text(words), word; mr_split(&rest, " ", &word);)
    if (!mr_equal(mr_upper(mr__token(&ahead)), word)) return false;
  *p = ahead;
  return true;
}

MR__FN void mr__expect(mr__parser *p, const char *token) {
  if (!mr__accept(p, token)) mr__expected(p, token);
}

MR__FN mr_str mr__parse_name(mr__parser *p, const char *what) {
  mr__parser before = *p;
  mr_str name = mr__token(p), quote = mr_slice(name, 0, 1);
  if (name.len > 2 && mr_contains("`\"", quote) && mr_ends_with(name, quote))
    return mr_replace(mr_slice(name, 1, name.len - 1), mr_join(quote, quote), quote);
  if (mr_contains("<>()[]{},:=`\"", quote)) *p = before, mr__expected(p, what);
  return name;
}

MR__FN int mr__parse_number(mr__parser *p) {
  mr__parser before = *p;
  int64_t n = 0;
  if (!mr_parse_int(mr__token(p), &n) || n > INT32_MAX) *p = before, mr__expected(p, "a number");
  return (int)n;
}

MR__FN mr_type mr__parse_type(mr__parser *p);

// mr__parse_fields reads "name TYPE, ..." as a STRUCT.
MR__FN mr_type mr__parse_fields(mr__parser *p) {
  mr_type type = mr__plain_type(MR_STRUCT);
  do {
    mr_str name = mr__parse_name(p, "a name");
    if (!mr__accept(p, ":")) mr__accept(p, "=");
    MR__APPEND(type.fields, type.field_count, (mr_column){name, mr__parse_type(p)});
  } while (mr__accept(p, ","));
  return type;
}

MR__FN void mr__add_child(mr_type *type, const char *name, mr_type child) {
  MR__APPEND(type->fields, type->field_count, (mr_column){mr_text(name), child});
}

MR__FN mr_type mr__parse_nested(mr__parser *p, mr_kind kind) {
  bool round = mr__accept(p, "(");
  if (!round) mr__expect(p, "<");
  mr_type type = kind == MR_STRUCT ? mr__parse_fields(p) : mr__plain_type(kind);
  if (kind != MR_STRUCT) mr__add_child(&type, kind == MR_MAP ? "key" : "element", mr__parse_type(p));
  if (kind == MR_MAP) mr__expect(p, ","), mr__add_child(&type, "value", mr__parse_type(p));
  mr__expect(p, round ? ")" : ">");
  return type;
}

MR__FN mr_type mr__parse_named(mr__parser *p) {
  mr_str name = mr_upper(mr__parse_name(p, "a type"));
  mr_type type = mr__plain_type(mr__kind_named(name));
  if (type.kind >= MR_ARRAY) return mr__parse_nested(p, type.kind);
  if (!type.kind) {
    type = mr__read_type(mr_field(p->aliases, name)), type.alias = name;
    if (!type.kind) mr__parse_fail(p, mr_join("unknown type ", name, "; an alias belongs in the transform's .types"));
    return type;
  }
  bool text = type.kind == MR_STRING || type.kind == MR_BYTES;
  if (text || type.kind == MR_DOUBLE) mr__accept(p, text ? "VARYING" : "PRECISION");
  if ((text || type.kind == MR_DECIMAL || type.kind >= MR_TIME) && mr__accept(p, "(")) {
    int n = mr__parse_number(p);
    if (!text) type.precision = n;
    if (type.kind == MR_DECIMAL && mr__accept(p, ",")) type.scale = mr__parse_number(p);
    mr__expect(p, ")");
  } else if (type.kind == MR_DECIMAL) {
    mr__parse_fail(p, mr_text("DECIMAL needs a precision and a scale, such as DECIMAL(12,2)"));
  }
  if (type.kind >= MR_TIME) mr__accept(p, "WITHOUT TIME ZONE");
  if (type.kind == MR_TIMESTAMP && (mr__accept(p, "WITH TIME ZONE") || mr__accept(p, "WITH LOCAL TIME ZONE")))
    type.kind = MR_TIMESTAMP_LTZ;
  return type;
}

MR__FN mr_type mr__parse_type(mr__parser *p) {
  bool braces = mr__accept(p, "{");
  mr_type type = braces ? mr__parse_fields(p) : mr__parse_named(p);
  if (braces) mr__expect(p, "}");
  while (mr__accept(p, "[ ]") || mr__accept(p, "ARRAY")) {
    mr_type element = type;
    type = mr__plain_type(MR_ARRAY);
    mr__add_child(&type, "element", element);
  }
  return type;
}

#endif
