// Part of millrace.h: how a schema function reads, adds and arranges columns. The produced table
// starts as the input, every column untouched. Names are C strings or mr_str.
#ifndef MILLRACE_COLUMNS_H
#define MILLRACE_COLUMNS_H

#include "millrace_table.h"

// Reading columns. A guest is sent only those that it has handles on.

// clang-format off
typedef struct { mr__vector *in_; } mr_string_in;
typedef struct { mr__vector *in_; } mr_int_in;
typedef struct { mr__vector *in_; } mr_float_in;
typedef struct { mr__vector *in_; } mr_decimal_in;
typedef struct { mr__vector *in_; } mr_bool_in;
typedef struct { mr__vector *in_; } mr_time_in;
typedef struct { mr__vector *in_; } mr_value_in;
// clang-format on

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
  for (size_t i = 0; i < t->column_count && i <= shown; i++)
    mr_append(&b, i ? ", " : "", i < shown ? t->columns[i].name : mr_text("..."));
  mr__refuse(t, b.text);
  return 0;
}

#define MR__KINDS(first, last) ((2u << (last)) - (1u << (first)))

MR__FN mr__vector *mr__read(mr_table *t, mr_str name, unsigned kinds, const char *want) {
  size_t i = mr__input_index(t, name);
  mr_type type = t->columns[i].type;
  if (!(kinds >> type.kind & 1))
    mr__refuse(t, mr_join("column \"", name, "\" is ", mr_type_text(type), ", but the transform needs ", want,
                          "; declare its type in the schema"));
  if (!t->inputs_[i]) t->inputs_[i] = mr__new_vector(name, type);
  return t->inputs_[i];
}

#define MR__READ(handle, t, name, kinds, want) ((handle){mr__read(t, mr_text(name), kinds, want)})
#define mr_read_string(t, name) MR__READ(mr_string_in, t, name, 1u << MR_STRING, "STRING")
#define mr_read_bytes(t, name) MR__READ(mr_string_in, t, name, MR__KINDS(MR_STRING, MR_BYTES), "BYTES")
#define mr_read_int(t, name) MR__READ(mr_int_in, t, name, MR__KINDS(MR_TINYINT, MR_BIGINT), "an integer")
#define mr_read_float(t, name) MR__READ(mr_float_in, t, name, MR__KINDS(MR_TINYINT, MR_DECIMAL), "a number")
#define mr_read_decimal(t, name) \
  MR__READ(mr_decimal_in, t, name, MR__KINDS(MR_TINYINT, MR_BIGINT) | 1u << MR_DECIMAL, "DECIMAL or an integer")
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

// clang-format off
typedef struct { mr__vector *out_; } mr_string_out;
typedef struct { mr__vector *out_; } mr_int_out;
typedef struct { mr__vector *out_; } mr_float_out;
typedef struct { mr__vector *out_; } mr_decimal_out;
typedef struct { mr__vector *out_; } mr_bool_out;
typedef struct { mr__vector *out_; } mr_time_out;
typedef struct { mr__vector *out_; } mr_value_out;
// clang-format on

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

MR__FN MR__OVERLOAD mr__vector *mr__add(mr_table *t, mr_str name, mr_type type) {
  mr__vector *v = mr__new_vector(mr_join(name), type);
  MR__APPEND(t->outs_, t->out_count_, v);
  mr__produce(t, (mr__produced){.name = name, .computed = v});
  return v;
}
MR__FN MR__OVERLOAD mr__vector *mr__add(mr_table *t, mr_str name, mr_str type) {
  return mr__add(t, name, mr_parse_type(t, type));
}
MR__FN MR__OVERLOAD mr__vector *mr__add(mr_table *t, mr_str name, const char *type) {
  return mr__add(t, name, mr_text(type));
}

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
MR__FN void mr__copy_column(mr_table *t, mr_str from, mr_str to) {
  mr__produce(t, (mr__produced){.name = to, .from = mr__input_index(t, from)});
}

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
  if (!column->computed && column->attributes.tag == MR_IS_NULL)
    column->attributes = mr_item(mr_field(t->input, "columns"), column->from);
  if (!strcmp(key, "not_null") && value.tag == MR_IS_INT) value = mr_value_of((bool)value.int_);
  mr_put(&column->attributes, key, value);
}

#endif
