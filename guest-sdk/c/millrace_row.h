// Part of millrace.h: what a row function calls. A column that it does not set is NULL.
#ifndef MILLRACE_ROW_H
#define MILLRACE_ROW_H

#include "millrace_columns.h"

typedef enum { MR_INSERT, MR_UPDATE_BEFORE, MR_UPDATE_AFTER, MR_DELETE } mr_row_kind;

struct mr_row {
  size_t index; // the row's place in its batch

  size_t out_, capacity_; // the output row being set, and how many there is room for
  mr_str error_;
  mr_table *table_;
  uint32_t *sources_;
  const uint8_t *in_kinds_;
  uint8_t *out_kinds_;
  mr_row_kind kind_;
};

MR__COLD mr_verdict mr__fail(mr_row *r, mr_str why) {
  if (!r->error_.len) r->error_ = why.len ? why : mr_text("failed");
  return MR_FAILED;
}

// mr_fail fails the row, and that row alone: return mr_fail(r, "bad code %d", code).
MR__COLD MR__PRINTF(2) mr_verdict mr_fail(mr_row *r, const char *format, ...) {
  MR__FORMATTED(text, format);
  return mr__fail(r, text);
}

MR__HOT mr__vector *mr__handle(mr__vector *v) {
  if (MR__UNLIKELY(!v)) mr__die("a column's handle is not set; assign it in the schema function");
  return v;
}

// Reading

#define mr_is_null(r, column) mr__null_at(mr__handle((column).in_), (r)->index)

// mr_buffers returns the mr_node of a whole input column, for the current batch.
#define mr_buffers(column) ((const mr_node *)&mr__handle((column).in_)->node)

// mr_get returns the row's value, or zero for NULL. Text lasts until the end of the batch.
MR__HOT MR__OVERLOAD mr_value mr_get(const mr_row *r, mr_value_in c) {
  return mr__value_at(mr__handle(c.in_), r->index);
}
MR__HOT MR__OVERLOAD mr_str mr_get(const mr_row *r, mr_string_in c) {
  return mr_is_null(r, c) ? (mr_str){"", 0} : mr__text_at(c.in_, r->index);
}
MR__HOT MR__OVERLOAD int64_t mr_get(const mr_row *r, mr_int_in c) {
  return mr_is_null(r, c) ? 0 : mr__int_at(c.in_, r->index);
}
MR__HOT MR__OVERLOAD bool mr_get(const mr_row *r, mr_bool_in c) {
  return !mr_is_null(r, c) && mr__bit(c.in_->node.data, r->index);
}
MR__HOT MR__OVERLOAD mr_dec mr_get(const mr_row *r, mr_decimal_in c) {
  return mr_as_decimal(mr_get(r, (mr_value_in){c.in_}));
}
MR__HOT MR__OVERLOAD mr_time mr_get(const mr_row *r, mr_time_in c) {
  return mr_as_time(mr_get(r, (mr_value_in){c.in_}));
}
MR__HOT MR__OVERLOAD double mr_get(const mr_row *r, mr_float_in c) {
  if (mr_is_null(r, c)) return 0;
  return c.in_->type.kind == MR_DOUBLE ? ((const double *)c.in_->node.data)[r->index]
                                       : mr_as_float(mr__value_at(c.in_, r->index));
}

// Writing

// mr__seek returns the column, ready to append the row's value.
MR__HOT mr__vector *mr__seek(const mr_row *r, mr__vector *v) {
  if (MR__UNLIKELY(mr__handle(v)->node.length != r->out_)) mr__align(v, r->out_);
  return v;
}

MR__FN void mr__set_value(mr_row *r, mr__vector *v, mr_value value) {
  mr_str fault = mr__append_value(mr__seek(r, v), value);
  if (!fault.len) return;
  mr__truncate(v, r->out_);
  mr__fail(r, mr_join("column \"", v->name, "\": ", fault));
}

// mr_concat sets a string to up to 16 pieces of text, with no copy in between.
#define mr_concat(r, column, ...) mr__concat(r, column, MR__TEXTS(__VA_ARGS__))
MR__HOT void mr__concat(mr_row *r, mr_string_out c, const mr_str *parts, size_t count) {
  mr__append_text(mr__seek(r, c.out_), parts, count);
}

// mr_set sets the row's value to a copy. A decimal is rounded to the column's scale, and a time loses
// the parts that its column does not hold. A value that does not fit fails the row.
MR__HOT MR__OVERLOAD void mr_set(mr_row *r, mr_string_out c, mr_str s) { mr_concat(r, c, s); }
MR__HOT MR__OVERLOAD void mr_set(mr_row *r, mr_decimal_out c, mr_dec d) { mr__set_value(r, c.out_, mr_value_of(d)); }
MR__HOT MR__OVERLOAD void mr_set(mr_row *r, mr_time_out c, mr_time t) { mr__set_value(r, c.out_, mr_value_of(t)); }

MR__HOT MR__OVERLOAD void mr_set(mr_row *r, mr_string_out c, const char *s) {
  if (s) mr_concat(r, c, s);
  else mr__seek(r, c.out_);
}

MR__HOT MR__OVERLOAD void mr_set(mr_row *r, mr_int_out c, long long n) {
  mr_node *node = &mr__seek(r, c.out_)->node;
  ((int64_t *)node->data)[node->length++] = n;
}

MR__HOT MR__OVERLOAD void mr_set(mr_row *r, mr_int_out c, int n) { mr_set(r, c, (long long)n); }
MR__HOT MR__OVERLOAD void mr_set(mr_row *r, mr_int_out c, long n) { mr_set(r, c, (long long)n); }
MR__HOT MR__OVERLOAD void mr_set(mr_row *r, mr_int_out c, unsigned n) { mr_set(r, c, (long long)n); }
MR__HOT MR__OVERLOAD void mr_set(mr_row *r, mr_int_out c, unsigned long n) { mr_set(r, c, (long long)n); }

MR__HOT MR__OVERLOAD void mr_set(mr_row *r, mr_int_out c, unsigned long long n) {
  if (n <= INT64_MAX) mr_set(r, c, (long long)n);
  else mr_fail(r, "column \"%.*s\": %llu is out of range for BIGINT", MR_FMT(c.out_->name), n);
}

MR__HOT MR__OVERLOAD void mr_set(mr_row *r, mr_float_out c, double x) {
  mr_node *node = &mr__seek(r, c.out_)->node;
  ((double *)node->data)[node->length++] = x;
}

MR__HOT MR__OVERLOAD void mr_set(mr_row *r, mr_bool_out c, bool b) {
  mr_node *node = &mr__seek(r, c.out_)->node;
  mr__set_bit(node->data, node->length++, b);
}

// A column from mr_add takes whatever mr_value_of does. A STRUCT takes a map, or a list of all its fields.
#define MR__SET_FROM(type)                                                  \
  MR__HOT MR__OVERLOAD void mr_set(mr_row *r, mr_value_out c, type value) { \
    mr__set_value(r, c.out_, mr_value_of(value));                           \
  }
MR__SET_FROM(mr_value)
MR__SET_FROM(mr_str)
MR__SET_FROM(mr_dec)
MR__SET_FROM(mr_time)
MR__SET_FROM(const char *)
MR__SET_FROM(bool)
MR__SET_FROM(double)
MR__SET_FROM(int)
MR__SET_FROM(long)
MR__SET_FROM(long long)
MR__SET_FROM(unsigned)
MR__SET_FROM(unsigned long)
MR__SET_FROM(unsigned long long)

// C would make these conversions without a word.
MR__FORBID("a pointer is no value") void mr_set(mr_row *r, mr_value_out c, const void *p);
MR__FORBID("the column holds booleans, not text") void mr_set(mr_row *r, mr_bool_out c, const void *p);
MR__FORBID("the column holds integers; cast, or use mr_add_float") void mr_set(mr_row *r, mr_int_out c, double x);

// mr_set_null takes back a value that was set for the row.
#define mr_set_null(r, column) ((void)mr__seek(r, (column).out_))

// Kinds, and further rows

MR__FN mr_row_kind mr_get_kind(const mr_row *r) {
  if (!r->in_kinds_) mr__die("row kinds need mr_works_on_kinds in the schema function");
  return r->in_kinds_[r->index];
}

// mr_set_kind sets the output row's kind, which is otherwise the input's.
MR__FN void mr_set_kind(mr_row *r, mr_row_kind kind) {
  mr_get_kind(r);
  r->kind_ = kind;
}

// mr__finish_row leaves room for another in every column, so that mr_set need not check.
MR__FN void mr__finish_row(mr_row *r) {
  const mr_table *t = r->table_;
  r->sources_[r->out_] = r->index;
  r->out_kinds_[r->out_] = (uint8_t)(t->appends_ ? MR_INSERT : r->kind_);
  if (++r->out_ < r->capacity_) return;
  r->sources_ = mr__move(r->sources_, 4 * r->out_, 8ull * r->out_);
  r->out_kinds_ = mr__move(r->out_kinds_, r->out_, r->capacity_ *= 2);
  for (size_t i = 0; i < t->out_count_; i++) mr__resize(t->outs_[i], r->capacity_);
}

// mr_emit gives an output row with the values set so far, and starts another in which none is set.
MR__FN void mr_emit(mr_row *r) {
  if (!r->table_->multiplies_) mr__die("mr_emit needs mr_multiplies_rows in the schema function");
  mr__finish_row(r);
}

// mr_emit_to writes a row to a side table, with a value for each column. It stands if the input
// row is dropped, but not if it fails. mr_emit_value_to takes the row as one list or map.
#define mr_emit_to(r, side, ...) mr_emit_value_to(r, side, mr_list(__VA_ARGS__))
MR__FN void mr_emit_value_to(mr_row *r, mr_side side, mr_value row) {
  if (!side) mr__die("a side table is not set; assign it in the schema function");
  size_t count = side->rows_->node.length;
  mr_str fault = mr__append_value(side->rows_, row);
  if (fault.len) {
    mr__truncate(side->rows_, count);
    mr__fail(r, mr_join("table ", side->rows_->name, ": ", fault));
  } else {
    MR__APPEND(side->sources_, count, r->index);
  }
}

#endif
