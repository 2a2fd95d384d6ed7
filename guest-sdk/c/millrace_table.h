// Part of millrace.h: what a schema function calls. The produced table starts as the input,
// every column untouched. Nothing here returns an error: the first one, such as an unknown
// column, refuses the job when the schema function returns. Names are C strings or mr_str.
#ifndef MILLRACE_TABLE_H
#define MILLRACE_TABLE_H

#include "millrace_vector.h"

typedef struct mr_table mr_table;
typedef struct mr_row mr_row;

// What a row function returns. MR_FAILED comes from mr_fail.
typedef enum { MR_KEEP, MR_DROP, MR_FAILED } mr_verdict;

typedef enum {
  MR_STRING_OPTION,
  MR_INT_OPTION,
  MR_FLOAT_OPTION,
  MR_BOOL_OPTION,
  MR_LIST_OPTION, // of strings
  MR_MAP_OPTION,  // of strings to strings, in the order written
  MR_ANY_OPTION,
} mr_option_type;

// The host checks a job's options against these, and `millrace inspect` shows them.
typedef struct {
  const char *name, *help;
  mr_option_type type;
  const char *default_value; // as text: "3", "true", a list "a, b", a map "a=1, b=2"
  bool required;
  bool secret;                          // keeps the value out of plans, errors and logs
  const char *const *choices, *const *aliases; // MR_NAMES
} mr_option;

#define MR_OPTIONS(...) ((const mr_option[]){__VA_ARGS__, {0}})
#define MR_NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef struct {
  const char *name, *version, *help;
  const mr_option *options; // MR_OPTIONS
  const char *const *types; // MR_NAMES: the type aliases that it uses
  const char *const *needs; // MR_NAMES: "clock", "random"
  void (*schema)(mr_table *t);
} mr_transform;

// An mr__produced is a column of the produced table: computed, or else input column `from`.
typedef struct {
  mr_str name;
  size_t from;
  mr__vector *computed;
  mr_value attributes;
} mr__produced;

// An mr_side is a further, append-only table that a transform writes to.
typedef struct mr__side {
  mr__vector *rows_; // a STRUCT of its columns
  uint32_t *sources_;
} *mr_side;

struct mr_table {
  const mr_column *columns; // the input's
  size_t column_count;
  mr_str changelog; // the input's mode: append, upsert, retract or raw
  mr_str time_zone; // the job's, as an IANA name or as +hh:mm
  bool lenient;     // the job wants a warning, not an error, for an unknown key inside an option
  // Both tables, with the keys that the ABI gives a table. Put into `output` what the
  // functions do not cover: its "id", "comment", "options" or "partition_keys".
  mr_value input, output;

  const mr_transform *transform_;
  mr_value request_, reply_;
  mr_str error_;
  mr__produced *produced_;
  mr__vector **inputs_; // for each input column, if it is read
  mr__vector *event_time_, **outs_;
  mr_side *sides_;
  size_t produced_count_, out_count_, side_count_;
  bool drops_, multiplies_, kinds_, appends_;
  mr_verdict (*each_row_)(mr_row *r);
  void (*before_batch_)(size_t rows);
};

MR__FN void mr__refuse(mr_table *t, mr_str why) {
  if (!t->error_.len) t->error_ = why.len ? why : mr_text("refused");
}

// mr_refuse refuses the job, and mr_warn tells the user without stopping it.
MR__FN MR__PRINTF(2) void mr_refuse(mr_table *t, const char *format, ...) {
  MR__FORMATTED(text, format);
  mr__refuse(t, text);
}

MR__FN void mr__reply_with(mr_table *t, const char *key, mr_value item) {
  mr_value list = mr_field(t->reply_, key);
  mr_push(&list, item);
  mr_put(&t->reply_, key, list);
}

MR__FN MR__PRINTF(2) void mr_warn(mr_table *t, const char *format, ...) {
  MR__FORMATTED(text, format);
  mr__reply_with(t, "warnings", mr_value_of(text));
}

// Options

static const char *const mr__option_types[] = {"string", "int", "float", "bool", "list", "map", "any"};

MR__FN mr_value mr__option(mr_table *t, const char *name, mr_option_type type) {
  const mr_option *o = t->transform_->options;
  while (o && o->name && strcmp(o->name, name)) o++;
  if (!o || !o->name) mr_refuse(t, "the transform reads the option \"%s\", which is not in its .options", name);
  else if (type != MR_ANY_OPTION && type != o->type)
    mr_refuse(t, "the transform reads the option \"%s\" as %s, but declares it as %s", name, mr__option_types[type], mr__option_types[o->type]);
  else return mr_field(mr_field(t->request_, "options"), name);
  return MR_NULL;
}

// These return the job's value, or else the default, or else zero.
MR__FN mr_str mr_option_string(mr_table *t, const char *name) { return mr_as_string(mr__option(t, name, MR_STRING_OPTION)); }
MR__FN int64_t mr_option_int(mr_table *t, const char *name) { return mr_as_int(mr__option(t, name, MR_INT_OPTION)); }
MR__FN double mr_option_float(mr_table *t, const char *name) { return mr_as_float(mr__option(t, name, MR_FLOAT_OPTION)); }
MR__FN bool mr_option_bool(mr_table *t, const char *name) { return mr_as_bool(mr__option(t, name, MR_BOOL_OPTION)); }
MR__FN mr_value mr_option_value(mr_table *t, const char *name) { return mr__option(t, name, MR_ANY_OPTION); }
MR__FN bool mr_option_is_set(mr_table *t, const char *name) { return mr_option_value(t, name).tag != MR_IS_NULL; }

// Reading columns. A guest is sent only those that it has handles on.

typedef struct { mr__vector *in_; } mr_string_in;
typedef struct { mr__vector *in_; } mr_int_in;
typedef struct { mr__vector *in_; } mr_float_in;
typedef struct { mr__vector *in_; } mr_decimal_in;
typedef struct { mr__vector *in_; } mr_bool_in;
typedef struct { mr__vector *in_; } mr_time_in;
typedef struct { mr__vector *in_; } mr_value_in;

// mr_find_column returns an input column, or NULL.
#define mr_find_column(t, name) mr__find_column(t, mr_text(name))
MR__FN const mr_column *mr__find_column(const mr_table *t, mr_str name) {
  for (size_t i = 0; i < t->column_count; i++)
    if (mr_equal(t->columns[i].name, name)) return &t->columns[i];
  return NULL;
}

// mr__input_index refuses the job, and returns 0, for a column that is not there.
MR__FN size_t mr__input_index(mr_table *t, mr_str name) {
  const mr_column *found = mr__find_column(t, name);
  if (found) return (size_t)(found - t->columns);
  enum { shown = 20 };
  mr_builder b = {0};
  mr_append(&b, "unknown column \"", name, "\"; the columns are ");
  for (size_t i = 0; i < t->column_count && i <= shown; i++) mr_append(&b, i ? ", " : "", i < shown ? t->columns[i].name : mr_text("..."));
  mr__refuse(t, b.text);
  return 0;
}

#define MR__KINDS(first, last) ((2u << (last)) - (1u << (first)))

MR__FN mr__vector *mr__read(mr_table *t, mr_str name, unsigned kinds, const char *want) {
  size_t i = mr__input_index(t, name);
  mr_type type = t->columns[i].type;
  if (!(kinds >> type.kind & 1))
    mr__refuse(t, mr_join("column \"", name, "\" is ", mr_type_text(type), ", but the transform needs ", want, "; declare its type in the schema"));
  if (!t->inputs_[i]) t->inputs_[i] = mr__new_vector(name, type);
  return t->inputs_[i];
}

#define MR__READ(handle, t, name, kinds, want) ((handle){mr__read(t, mr_text(name), kinds, want)})
#define mr_read_string(t, name) MR__READ(mr_string_in, t, name, 1u << MR_STRING, "STRING")
#define mr_read_bytes(t, name) MR__READ(mr_string_in, t, name, MR__KINDS(MR_STRING, MR_BYTES), "BYTES")
#define mr_read_int(t, name) MR__READ(mr_int_in, t, name, MR__KINDS(MR_TINYINT, MR_BIGINT), "an integer")
#define mr_read_float(t, name) MR__READ(mr_float_in, t, name, MR__KINDS(MR_TINYINT, MR_DECIMAL), "a number")
#define mr_read_decimal(t, name) MR__READ(mr_decimal_in, t, name, MR__KINDS(MR_TINYINT, MR_BIGINT) | 1u << MR_DECIMAL, "DECIMAL or an integer")
#define mr_read_bool(t, name) MR__READ(mr_bool_in, t, name, 1u << MR_BOOLEAN, "BOOLEAN")
#define mr_read_time(t, name) MR__READ(mr_time_in, t, name, MR__KINDS(MR_DATE, MR_TIMESTAMP_LTZ), "a date or a time")
#define mr_read_value(t, name) MR__READ(mr_value_in, t, name, MR__KINDS(MR_BOOLEAN, MR_STRUCT), "a type that it knows")

// mr_read_event_time reads when each change happened at its source, in milliseconds since 1970.
// It is NULL where the source does not say.
MR__FN mr_int_in mr_read_event_time(mr_table *t) {
  if (!t->event_time_) t->event_time_ = mr__new_vector(mr_text("event_time"), mr__plain_type(MR_BIGINT));
  return (mr_int_in){t->event_time_};
}

// Adding columns. Each goes last, or replaces the input column of its name where that stands.

typedef struct { mr__vector *out_; } mr_string_out;
typedef struct { mr__vector *out_; } mr_int_out;
typedef struct { mr__vector *out_; } mr_float_out;
typedef struct { mr__vector *out_; } mr_decimal_out;
typedef struct { mr__vector *out_; } mr_bool_out;
typedef struct { mr__vector *out_; } mr_time_out;
typedef struct { mr__vector *out_; } mr_value_out;

MR__FN mr__produced *mr__produced_named(mr_table *t, mr_str name) {
  for (size_t i = 0; i < t->produced_count_; i++)
    if (mr_equal(t->produced_[i].name, name)) return &t->produced_[i];
  return NULL;
}

MR__FN void mr__produce(mr_table *t, mr__produced column) {
  mr__produced *old = mr__produced_named(t, column.name);
  if (old && old->computed && column.computed) mr__refuse(t, mr_join("duplicate column name \"", column.name, "\""));
  column.name = mr_join(column.name); // the caller's may be on its stack
  if (old) *old = column;
  else MR__APPEND(t->produced_, t->produced_count_, column);
}

MR__FN mr_type mr__parse(mr_table *t, mr_str text, mr_type (*rule)(mr__parser *)) {
  mr__parser p = {.rest = mr_join(text), .aliases = mr_field(t->request_, "types")};
  mr_type type = rule(&p);
  if (mr_trim(p.rest).len) mr__expected(&p, "the end of the type");
  if (p.error.len) mr__refuse(t, mr_join("in \"", text, "\": ", p.error));
  return type;
}

// mr_parse_type reads a type, such as "ARRAY<INT>" or an alias.
#define mr_parse_type(t, text) mr__parse(t, mr_text(text), mr__parse_type)

MR__FN MR__OVERLOAD mr__vector *mr__add(mr_table *t, mr_str name, mr_type type) {
  mr__vector *v = mr__new_vector(mr_join(name), type);
  MR__APPEND(t->outs_, t->out_count_, v);
  mr__produce(t, (mr__produced){.name = name, .computed = v});
  return v;
}
MR__FN MR__OVERLOAD mr__vector *mr__add(mr_table *t, mr_str name, mr_str type) { return mr__add(t, name, mr_parse_type(t, type)); }
MR__FN MR__OVERLOAD mr__vector *mr__add(mr_table *t, mr_str name, const char *type) { return mr__add(t, name, mr_text(type)); }

MR__FN mr_type mr__time_type(mr_table *t, mr_kind kind) {
  if (mr__is_temporal(kind)) return mr__plain_type(kind);
  mr_refuse(t, "mr_add_time needs MR_DATE, MR_TIME, MR_TIMESTAMP or MR_TIMESTAMP_LTZ");
  return mr__plain_type(MR_TIMESTAMP);
}

#define MR__ADD(handle, t, name, type) ((handle){mr__add(t, mr_text(name), type)})
#define mr_add_string(t, name) MR__ADD(mr_string_out, t, name, mr__plain_type(MR_STRING))
#define mr_add_bytes(t, name) MR__ADD(mr_string_out, t, name, mr__plain_type(MR_BYTES))
#define mr_add_int(t, name) MR__ADD(mr_int_out, t, name, mr__plain_type(MR_BIGINT))
#define mr_add_float(t, name) MR__ADD(mr_float_out, t, name, mr__plain_type(MR_DOUBLE))
#define mr_add_bool(t, name) MR__ADD(mr_bool_out, t, name, mr__plain_type(MR_BOOLEAN))
#define mr_add_time(t, name, kind) MR__ADD(mr_time_out, t, name, mr__time_type(t, kind))
#define mr_add_decimal(t, name, digits, places) \
  MR__ADD(mr_decimal_out, t, name, ((mr_type){.kind = MR_DECIMAL, .precision = (digits), .scale = (places)}))

// mr_add takes any type: an mr_type, or text such as "ARRAY<INT>" or an alias.
#define mr_add(t, name, type) MR__ADD(mr_value_out, t, name, type)

// Arranging columns, which costs nothing per row

// mr__must_produce returns a column of the produced table, or refuses the job and returns a spare.
MR__FN mr__produced *mr__must_produce(mr_table *t, mr_str name) {
  mr__produced *column = mr__produced_named(t, name);
  if (column) return column;
  mr__input_index(t, name);
  mr__refuse(t, mr_join("column \"", name, "\" is no longer in the produced table"));
  return mr_alloc(sizeof *column);
}

// mr_copy adds input column `from` again, under the name `to`. It replaces a column of that name.
#define mr_copy(t, from, to) mr__copy_column(t, mr_text(from), mr_text(to))
MR__FN void mr__copy_column(mr_table *t, mr_str from, mr_str to) { mr__produce(t, (mr__produced){.name = to, .from = mr__input_index(t, from)}); }

// mr_rename renames a column of the produced table. Keys follow it.
#define mr_rename(t, from, to) mr__rename(t, mr_text(from), mr_text(to))
MR__FN void mr__rename(mr_table *t, mr_str from, mr_str to) {
  mr__produced *column = mr__must_produce(t, from);
  column->name = mr_join(to);
  if (column->computed) column->computed->name = column->name;
}

// mr__names flattens arguments, each of which is a name or a list of names.
MR__FN mr_value mr__names(mr_value arguments) {
  mr_value names = MR_EMPTY_LIST;
  for (size_t i = 0; i < mr_len(arguments); i++) {
    mr_value item = mr_item(arguments, i), list = item.tag == MR_IS_STRING ? mr_list(item) : item;
    for (size_t j = 0; j < mr_len(list); j++) mr_push(&names, mr_join(mr_as_string(mr_item(list, j))));
  }
  return names;
}

// mr_remove takes columns out of the produced table; they can still be read. Like mr_select
// and mr_set_key, it takes names and lists of names.
#define mr_remove(t, ...) mr__remove(t, mr__names(mr_list(__VA_ARGS__)))
MR__FN void mr__remove(mr_table *t, mr_value names) {
  size_t kept = 0;
  for (size_t i = 0; i < mr_len(names); i++) mr__must_produce(t, mr_item(names, i).str_);
  for (size_t i = 0; i < t->produced_count_; i++) {
    bool named = false;
    for (size_t j = 0; j < mr_len(names); j++) named |= mr_equal(mr_item(names, j).str_, t->produced_[i].name);
    if (!named) t->produced_[kept++] = t->produced_[i];
  }
  t->produced_count_ = kept;
}

// mr_select leaves only these columns in the produced table, in this order.
#define mr_select(t, ...) mr__select(t, mr__names(mr_list(__VA_ARGS__)))
MR__FN void mr__select(mr_table *t, mr_value names) {
  mr__produced *kept = NULL;
  size_t count = 0;
  while (count < mr_len(names)) MR__APPEND(kept, count, *mr__must_produce(t, mr_item(names, count).str_));
  t->produced_ = kept, t->produced_count_ = count;
}

// mr_set_key declares the primary key; with MR_EMPTY_LIST there is none. Without it, the
// input's key survives if its columns do and rows do not multiply.
#define mr_set_key(t, ...) mr_put(&(t)->output, "primary_key", mr_map("columns", mr__names(mr_list(__VA_ARGS__))))

// mr_set_attribute sets one of the keys that the ABI gives a column, such as "not_null" or "comment".
#define mr_set_attribute(t, column, key, value) mr__set_attribute(t, mr_text(column), key, mr_value_of(value))
MR__FN void mr__set_attribute(mr_table *t, mr_str name, const char *key, mr_value value) {
  mr__produced *column = mr__must_produce(t, name);
  if (!column->computed && column->attributes.tag == MR_IS_NULL) column->attributes = mr_item(mr_field(t->input, "columns"), column->from);
  if (!strcmp(key, "not_null") && value.tag == MR_IS_INT) value = mr_value_of((bool)value.int_);
  mr_put(&column->attributes, key, value);
}

// mr_drop_table removes the input table, and all its rows, from the stream.
MR__FN void mr_drop_table(mr_table *t) { mr_put(&t->reply_, "drop_table", (bool)true); }

// Rows

// mr_each_row names the row function. A transform that only arranges columns needs none.
MR__FN void mr_each_row(mr_table *t, mr_verdict (*f)(mr_row *r)) { t->each_row_ = f; }

// mr_before_batch has f called before each batch's rows, to work on whole columns; see mr_buffers.
MR__FN void mr_before_batch(mr_table *t, void (*f)(size_t rows)) { t->before_batch_ = f; }

// mr_drops_rows declares that the row function may return MR_DROP.
MR__FN void mr_drops_rows(mr_table *t) { t->drops_ = true; }

// mr_multiplies_rows declares that the row function gives its rows, any number of them, with mr_emit.
MR__FN void mr_multiplies_rows(mr_table *t) { t->multiplies_ = true; }

// mr_works_on_kinds allows mr_get_kind and mr_set_kind, and declares the output's mode. The host then
// no longer repairs update pairs: use "raw" if they may break. With "append" every row becomes +I.
#define mr_works_on_kinds(t, mode) mr__works_on_kinds(t, mr_text(mode))
MR__FN void mr__works_on_kinds(mr_table *t, mr_str mode) {
  t->kinds_ = true, t->appends_ = mr_equal(mode, "append");
  mr_put(&t->reply_, "changelog", mode);
}

// mr_side_table declares a side table, with columns such as "id BIGINT, why STRING".
#define mr_side_table(t, name, columns) mr__side_table(t, mr_text(name), mr_text(columns))
MR__FN mr_side mr__side_table(mr_table *t, mr_str name, mr_str columns) {
  mr_side side = mr_alloc(sizeof *side);
  side->rows_ = mr__new_vector(mr_join(name), mr__parse(t, columns, mr__parse_fields));
  mr__reply_with(t, "side_tables", mr_map("id", mr_map("name", side->rows_->name), "columns", mr__columns_tree(side->rows_->type)));
  MR__APPEND(t->sides_, t->side_count_, side);
  return side;
}

// mr_needs asks for a capability, "clock" or "random", that these options call for.
#define mr_needs(t, capability) mr__reply_with(t, "capabilities", mr_value_of(mr_text(capability)))

// mr_uses_type declares that these options use an alias, which then cannot be dropped while the
// job runs. One that shows in the produced table needs no call.
#define mr_uses_type(t, alias) mr__reply_with(t, "types", mr_value_of(mr_text(alias)))

#endif
