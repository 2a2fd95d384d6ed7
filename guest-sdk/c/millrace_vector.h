// Part of millrace.h: columns in the ABI's layout, read and built.
#ifndef MILLRACE_VECTOR_H
#define MILLRACE_VECTOR_H

#include "millrace_type.h"

// An mr_node is a column's buffers, laid out as in Apache Arrow.
typedef struct {
  size_t length;
  uint8_t *validity; // NULL if no value is
  uint32_t *offsets;
  char *data;
  size_t data_length;
} mr_node;

// An mr__vector is a column that is being read or built. In one that is being built, the
// validity bits from node.length on are 1, so that only a NULL has to touch them.
typedef struct mr__vector {
  mr_node node;
  size_t capacity, data_capacity; // in values, and in bytes of text
  size_t width;                   // of a value in `data`, or 0
  bool has_nulls;
  struct mr__vector *children;
  mr_type type;
  mr_str name;
} mr__vector;

MR__HOT bool mr__is_text(mr_kind kind) { return kind == MR_STRING || kind == MR_BYTES; }
MR__HOT bool mr__has_offsets(mr_kind kind) { return mr__is_text(kind) || kind == MR_ARRAY || kind == MR_MAP; }
MR__HOT bool mr__bit(const void *bits, size_t i) { return ((const uint8_t *)bits)[i / 8] >> i % 8 & 1; }

MR__HOT void mr__set_bit(void *bits, size_t i, bool on) {
  uint8_t *byte = (uint8_t *)bits + i / 8;
  *byte = (uint8_t)((*byte & ~(1 << i % 8)) | on << i % 8);
}

MR__FN mr__vector *mr__new_vector(mr_str name, mr_type type) {
  static const uint8_t widths[MR_STRUCT + 1] = {
      [MR_TINYINT] = 1,  [MR_SMALLINT] = 2, [MR_INT] = 4,  [MR_BIGINT] = 8,    [MR_FLOAT] = 4,         [MR_DOUBLE] = 8,
      [MR_DECIMAL] = 16, [MR_DATE] = 4,     [MR_TIME] = 8, [MR_TIMESTAMP] = 8, [MR_TIMESTAMP_LTZ] = 8,
  };
  mr__vector *v = mr_alloc((1 + type.field_count) * sizeof *v);
  v->name = name, v->type = type, v->width = widths[type.kind], v->children = v + 1;
  for (size_t i = 0; i < type.field_count; i++) v->children[i] = *mr__new_vector(name, type.fields[i].type);
  return v;
}

// Reading

// mr__load points v at its nodes, and returns those that follow.
MR__FN const mr_node *mr__load(mr__vector *v, const mr_node *nodes) {
  v->node = *nodes++;
  if (!v->node.data) v->node.data = ""; // to mr_split, no data means no piece
  for (size_t i = 0; i < v->type.field_count; i++) nodes = mr__load(&v->children[i], nodes);
  return nodes;
}

MR__HOT bool mr__null_at(const mr__vector *v, size_t i) { return v->node.validity && !mr__bit(v->node.validity, i); }

MR__HOT int64_t mr__int_at(const mr__vector *v, size_t i) {
  const void *data = v->node.data;
  if (__builtin_expect(v->width == 8, 1)) return ((const int64_t *)data)[i];
  return v->width == 4   ? ((const int32_t *)data)[i]
         : v->width == 2 ? ((const int16_t *)data)[i]
                         : ((const int8_t *)data)[i];
}

MR__HOT mr_str mr__text_at(const mr__vector *v, size_t i) {
  const uint32_t *span = v->node.offsets + i;
  return (mr_str){v->node.data + span[0], span[1] - span[0]};
}

MR__HOT int64_t mr__ticks_per_second(const mr_type *type) {
  return type->kind == MR_TIME || type->precision > 6 ? MR__BILLION : 1000000;
}

MR__FN mr_value mr__value_at(const mr__vector *v, size_t i) {
  const void *data = v->node.data;
  if (mr__null_at(v, i)) return MR_NULL;
  switch (v->type.kind) {
  case MR_BOOLEAN: return mr_value_of(mr__bit(data, i));
  case MR_FLOAT: return mr_value_of(((const float *)data)[i]);
  case MR_DOUBLE: return mr_value_of(((const double *)data)[i]);
  case MR_DECIMAL:
    return mr_value_of(
        (mr_dec){((const uint64_t *)data)[2 * i], ((const int64_t *)data)[2 * i + 1], v->type.scale, NULL});
  case MR_STRING:
  case MR_BYTES: return mr_value_of(mr__text_at(v, i));
  case MR_DATE: return mr_value_of((mr_time){mr__int_at(v, i) * MR__DAY, 0});
  case MR_TIME:
  case MR_TIMESTAMP:
  case MR_TIMESTAMP_LTZ: return mr_value_of(mr__time_from_ticks(mr__int_at(v, i), mr__ticks_per_second(&v->type)));
  case MR_ARRAY:
  case MR_MAP: {
    size_t start = v->node.offsets[i], fields = v->type.field_count, count = (v->node.offsets[i + 1] - start) * fields;
    mr_value *items = mr__take((uint64_t)count * sizeof *items);
    for (size_t j = 0; j < count; j++) items[j] = mr__value_at(&v->children[j % fields], start + j / fields);
    return (mr_value){v->type.kind == MR_MAP ? MR_IS_MAP : MR_IS_LIST, .items_ = items, .count_ = count};
  }
  case MR_STRUCT: {
    mr_value *items = mr__take(2 * v->type.field_count * sizeof *items);
    for (size_t j = 0; j < v->type.field_count; j++)
      items[2 * j] = mr_value_of(v->type.fields[j].name), items[2 * j + 1] = mr__value_at(&v->children[j], i);
    return (mr_value){MR_IS_MAP, .items_ = items, .count_ = 2 * v->type.field_count};
  }
  default: return mr_value_of(mr__int_at(v, i));
  }
}

// Building

MR__HOT size_t mr__data_size(const mr__vector *v) {
  size_t n = v->node.length;
  return mr__is_text(v->type.kind) ? v->node.offsets[n] : v->type.kind == MR_BOOLEAN ? (n + 7) / 8 : n * v->width;
}

// mr__resize gives v room for more values than it has.
MR__COLD void mr__resize(mr__vector *v, size_t capacity) {
  mr_node *node = &v->node;
  size_t old_bytes = (node->length + 7) / 8, bytes = capacity / 8 + 1;
  node->validity = mr__move(node->validity, old_bytes, bytes);
  __builtin_memset(node->validity + old_bytes, 0xff, bytes - old_bytes);
  if (mr__has_offsets(v->type.kind)) {
    node->offsets = mr__move(node->offsets, node->length ? 4 * node->length + 4 : 0, 4ull * capacity + 4);
    node->offsets[0] = 0;
  } else {
    node->data =
        mr__move(node->data, mr__data_size(v), v->type.kind == MR_BOOLEAN ? bytes : (uint64_t)capacity * v->width);
  }
  v->capacity = capacity;
}

MR__COLD void mr__resize_text(mr__vector *v, uint64_t capacity) {
  v->node.data = mr__move(v->node.data, mr__data_size(v), capacity + MR__SLACK);
  v->data_capacity = (size_t)capacity;
}

// mr__begin empties v for a batch, with room for about as much text as the last one had.
MR__FN void mr__begin(mr__vector *v, size_t rows) {
  size_t last_size = v->node.data_length;
  v->node = (mr_node){0}, v->has_nulls = false;
  mr__resize(v, rows);
  if (mr__is_text(v->type.kind)) mr__resize_text(v, (last_size < 1 << 20 ? last_size + last_size / 4 : 1 << 20) + 64);
  for (size_t i = 0; i < v->type.field_count; i++) mr__begin(&v->children[i], rows);
}

// mr__truncate keeps n values, and forgets any part of one that was not completed.
MR__FN void mr__truncate(mr__vector *v, size_t n) {
  for (size_t i = n; v->has_nulls && i < v->node.length; i++) mr__set_bit(v->node.validity, i, true);
  v->node.length = n;
  for (size_t i = 0; i < v->type.field_count; i++)
    mr__truncate(&v->children[i], v->type.kind == MR_STRUCT ? n : v->node.offsets[n]);
}

MR__HOT void mr__make_room(mr__vector *v) {
  if (v->node.length == v->capacity) mr__resize(v, 2 * v->capacity);
}

MR__FN void mr__append_null(mr__vector *v) {
  mr__make_room(v);
  size_t i = v->node.length++;
  mr__set_bit(v->node.validity, i, false), v->has_nulls = true;
  if (v->node.offsets) v->node.offsets[i + 1] = v->node.offsets[i];
  if (v->type.kind == MR_BOOLEAN) mr__set_bit(v->node.data, i, false);
  for (size_t j = 0; j < v->width; j++) v->node.data[i * v->width + j] = 0;
  for (size_t j = 0; v->type.kind == MR_STRUCT && j < v->type.field_count; j++) mr__append_null(&v->children[j]);
}

// mr__align makes v n values long: rows that were not set become NULL.
MR__COLD void mr__align(mr__vector *v, size_t n) {
  if (v->node.length > n) mr__truncate(v, n);
  while (v->node.length < n) mr__append_null(v);
  mr__make_room(v);
}

// mr__append_text needs room for a value. With a constant count its loops unroll.
MR__HOT void mr__append_text(mr__vector *v, const mr_str *parts, size_t count) {
  size_t i = v->node.length, start = v->node.offsets[i];
  uint64_t end = start;
#pragma clang loop unroll(full)
  for (size_t j = 0; j < count; j++) end += parts[j].len;
  if (MR__UNLIKELY(end > v->data_capacity)) mr__resize_text(v, end + start);
  char *to = v->node.data + start;
  v->node.offsets[i + 1] = (uint32_t)end, v->node.length = i + 1;
#pragma clang loop unroll(full)
  for (size_t j = 0; j < count; j++) to = mr__copy(to, parts[j]);
}

// The functions below return why a value does not fit, or else no text. After a fault the
// vector has to be truncated.
#define MR__FITS ((mr_str){0})

MR__FN mr_str mr__append_value(mr__vector *v, mr_value value);

MR__FN mr_str mr__append_bytes(mr__vector *v, const void *bytes) {
  char *to = v->node.data + v->node.length++ * v->width;
  for (size_t i = 0; i < v->width; i++) to[i] = ((const char *)bytes)[i];
  return MR__FITS;
}

MR__FN mr_str mr__append_int(mr__vector *v, int64_t n) {
  int64_t greatest = INT64_MAX >> (64 - 8 * v->width);
  if (n > greatest || n < ~greatest) return mr_join(mr_format("%lld is out of range for ", n), mr_type_text(v->type));
  return mr__append_bytes(v, &n);
}

MR__FN mr_str mr__append_decimal(mr__vector *v, mr_dec d) {
  if (d.error) return mr_text(d.error);
  mr_dec fitted = mr__dec_fit(d, v->type.precision, v->type.scale);
  if (fitted.error) return mr_join(fitted.error, ": ", mr_dec_text(d), " does not fit ", mr_type_text(v->type));
  return mr__append_bytes(v, &fitted);
}

MR__FN mr_str mr__append_time(mr__vector *v, mr_time t) {
  const int64_t first_day = -719528, last_day = 2932896; // of the years 0 and 9999
  int64_t day = mr__floor_div(t.seconds, MR__DAY), per_second = mr__ticks_per_second(&v->type), ticks = day;
  if (t.nanos < 0 || t.nanos >= MR__BILLION) return mr_text("a time's nanos must be from 0 to 999999999");
  if (v->type.kind == MR_TIME) return mr__append_int(v, mr__floor_mod(t.seconds, MR__DAY) * MR__BILLION + t.nanos);
  // Before 1970 it counts back from the next second, so that the least value does not overflow on the way.
  int64_t back = t.seconds < 0, fraction = t.nanos / (MR__BILLION / per_second) - back * per_second;
  if (day < first_day || day > last_day ||
      (v->type.kind != MR_DATE &&
       (mr_mul_overflows(t.seconds + back, per_second, &ticks) || __builtin_add_overflow(ticks, fraction, &ticks))))
    return mr_join(mr_format("the year %d is out of range for ", mr_civil_of(t).year), mr_type_text(v->type));
  return mr__append_int(v, ticks);
}

// mr__append_items deals items out to the children in turn, which suits all three nested kinds.
MR__FN mr_str mr__append_items(mr__vector *v, mr_value value) {
  for (size_t i = 0; i < value.count_; i++) {
    if (v->type.kind == MR_MAP && i % 2 == 0 && value.items_[i].tag == MR_IS_NULL)
      return mr_text("a map's key cannot be NULL");
    mr_str fault = mr__append_value(&v->children[i % v->type.field_count], value.items_[i]);
    if (fault.len) return fault;
  }
  if (v->node.length++, v->node.offsets) v->node.offsets[v->node.length] = v->children[0].node.length;
  return MR__FITS;
}

MR__FN mr_str mr__append_fields(mr__vector *v, mr_value map) {
  size_t count = v->type.field_count;
  mr_value *items = mr_alloc(count * sizeof *items);
  for (size_t i = 0; i < map.count_; i += 2) {
    mr_value key = map.items_[i];
    if (key.tag != MR_IS_STRING) return mr_join("the name of a field cannot be ", mr__tag_name(key.tag));
    size_t at = i / 2 < count && mr_equal(v->type.fields[i / 2].name, key.str_) ? i / 2 : 0;
    while (at < count && !mr_equal(v->type.fields[at].name, key.str_)) at++;
    if (at == count) return mr_join(mr_type_text(v->type), " has no field \"", key.str_, "\"");
    items[at] = map.items_[i + 1];
  }
  return mr__append_items(v, (mr_value){MR_IS_LIST, .items_ = items, .count_ = count});
}

MR__FN mr_str mr__append_value(mr__vector *v, mr_value value) {
  mr_kind kind = v->type.kind;
  mr_tag tag = value.tag;
  mr__make_room(v);
  if (tag == MR_IS_NULL) return mr__append_null(v), MR__FITS;
  // In C, true and the result of a comparison are integers.
  if (kind == MR_BOOLEAN && (tag == MR_IS_BOOL || (tag == MR_IS_INT && (uint64_t)value.int_ <= 1)))
    return mr__set_bit(v->node.data, v->node.length++, value.int_), MR__FITS;
  if (mr__is_integer(kind) && tag == MR_IS_INT) return mr__append_int(v, value.int_);
  if (kind == MR_FLOAT && (tag == MR_IS_FLOAT || tag == MR_IS_INT))
    return mr__append_bytes(v, &(float){(float)mr_as_float(value)});
  if (kind == MR_DOUBLE && (tag == MR_IS_FLOAT || tag == MR_IS_INT))
    return mr__append_bytes(v, &(double){mr_as_float(value)});
  if (kind == MR_DECIMAL && (tag == MR_IS_DECIMAL || tag == MR_IS_INT))
    return mr__append_decimal(v, mr_as_decimal(value));
  if (mr__is_text(kind) && tag == MR_IS_STRING) return mr__append_text(v, &value.str_, 1), MR__FITS;
  if (mr__is_temporal(kind) && tag == MR_IS_TIME) return mr__append_time(v, value.time_);
  if (kind == MR_STRUCT && tag == MR_IS_MAP) return mr__append_fields(v, value);
  if (kind == MR_STRUCT && tag == MR_IS_LIST && value.count_ != v->type.field_count)
    return mr_join(mr_type_text(v->type), mr_format(" needs %zu values, not %zu", v->type.field_count, value.count_));
  if (kind >= MR_ARRAY && tag == (kind == MR_MAP ? MR_IS_MAP : MR_IS_LIST)) return mr__append_items(v, value);
  return mr_join(mr_type_text(v->type), " cannot hold ", mr__tag_name(tag));
}

// mr__store appends the nodes of a finished vector to a list.
MR__FN void mr__store(mr__vector *v, mr_node **nodes, size_t *count) {
  v->node.data_length = mr__data_size(v);
  MR__APPEND(*nodes, *count, v->node);
  if (!v->has_nulls) (*nodes)[*count - 1].validity = NULL;
  for (size_t i = 0; i < v->type.field_count; i++) mr__store(&v->children[i], nodes, count);
}

#endif
