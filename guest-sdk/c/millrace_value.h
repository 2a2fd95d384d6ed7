// Part of millrace.h: values of any type, for nested columns and for options.
#ifndef MILLRACE_VALUE_H
#define MILLRACE_VALUE_H

#include "millrace_decimal.h"
#include "millrace_format.h"
#include "millrace_time.h"

// An ARRAY is a list. A MAP is a map, and so is a STRUCT, from the names of its fields.
typedef enum {
  MR_IS_NULL,
  MR_IS_BOOL,
  MR_IS_INT,
  MR_IS_FLOAT,
  MR_IS_DECIMAL,
  MR_IS_STRING, // or bytes
  MR_IS_TIME,
  MR_IS_LIST,
  MR_IS_MAP,
} mr_tag;

// An mr_value needs no freeing. It points to its text, so use mr_join to copy text off the stack.
typedef struct mr_value {
  mr_tag tag;
  union {
    int64_t int_;
    double float_;
    mr_dec dec_;
    mr_str str_;
    mr_time time_;
    struct {
      struct mr_value *items_; // a map's keys and values take turns
      size_t count_;
      size_t *used_; // how many of the items any copy holds, or NULL if there is no spare room
    };
  };
} mr_value;

#define MR_NULL ((mr_value){.tag = MR_IS_NULL})
#define MR_EMPTY_LIST ((mr_value){.tag = MR_IS_LIST, .items_ = NULL})
#define MR_EMPTY_MAP ((mr_value){.tag = MR_IS_MAP, .items_ = NULL})

// mr_value_of wraps a C value. The macros below apply it to their arguments.
MR__HOT MR__OVERLOAD mr_value mr_value_of(mr_value v) { return v; }
MR__HOT MR__OVERLOAD mr_value mr_value_of(bool b) { return (mr_value){MR_IS_BOOL, .int_ = b}; }
MR__HOT MR__OVERLOAD mr_value mr_value_of(double x) { return (mr_value){MR_IS_FLOAT, .float_ = x}; }
MR__HOT MR__OVERLOAD mr_value mr_value_of(mr_dec d) { return (mr_value){MR_IS_DECIMAL, .dec_ = d}; }
MR__HOT MR__OVERLOAD mr_value mr_value_of(mr_str s) { return (mr_value){MR_IS_STRING, .str_ = s}; }
MR__HOT MR__OVERLOAD mr_value mr_value_of(const char *s) { return s ? mr_value_of(mr_text(s)) : MR_NULL; }
MR__HOT MR__OVERLOAD mr_value mr_value_of(mr_time t) { return (mr_value){MR_IS_TIME, .time_ = t}; }
MR__HOT MR__OVERLOAD mr_value mr_value_of(long long n) { return (mr_value){MR_IS_INT, .int_ = n}; }
MR__HOT MR__OVERLOAD mr_value mr_value_of(long n) { return mr_value_of((long long)n); }
MR__HOT MR__OVERLOAD mr_value mr_value_of(int n) { return mr_value_of((long long)n); }
MR__HOT MR__OVERLOAD mr_value mr_value_of(unsigned long n) { return mr_value_of((long long)n); }
MR__HOT MR__OVERLOAD mr_value mr_value_of(unsigned n) { return mr_value_of((long long)n); }
MR__HOT MR__OVERLOAD mr_value mr_value_of(unsigned long long n) {
  return n <= INT64_MAX ? mr_value_of((long long)n) : mr_value_of((mr_dec){.low = n});
}
// Any other pointer would otherwise pass for a bool.
MR__FORBID("a pointer is no value") mr_value mr_value_of(const void *p);

MR__FN const char *mr__tag_name(mr_tag tag) {
  static const char *const names[] = {"NULL",     "a boolean", "an integer", "a float", "a decimal",
                                      "a string", "a time",    "a list",     "a map"};
  return names[tag];
}

// mr__holds reports whether v has the tag, and not NULL. Any other value is a panic.
MR__HOT bool mr__holds(mr_value v, mr_tag tag, const char *caller) {
  if (MR__UNLIKELY(v.tag != tag && v.tag != MR_IS_NULL))
    mr_panic("%s needs %s, not %s", caller, mr__tag_name(tag), mr__tag_name(v.tag));
  return v.tag == tag;
}

// These unwrap a value. They give zero for NULL, and panic on another type.
MR__FN bool mr_as_bool(mr_value v) { return mr__holds(v, MR_IS_BOOL, __func__) && v.int_; }
MR__FN int64_t mr_as_int(mr_value v) { return mr__holds(v, MR_IS_INT, __func__) ? v.int_ : 0; }
MR__FN mr_str mr_as_string(mr_value v) { return mr__holds(v, MR_IS_STRING, __func__) ? v.str_ : (mr_str){"", 0}; }
MR__FN mr_time mr_as_time(mr_value v) { return mr__holds(v, MR_IS_TIME, __func__) ? v.time_ : (mr_time){0, 0}; }

// mr_as_decimal also takes an integer, and mr_as_float any number.
MR__FN mr_dec mr_as_decimal(mr_value v) {
  return v.tag == MR_IS_INT ? mr_dec_of(v.int_, 0) : mr__holds(v, MR_IS_DECIMAL, __func__) ? v.dec_ : mr_dec_of(0, 0);
}

MR__FN double mr_as_float(mr_value v) {
  if (v.tag == MR_IS_DECIMAL) return mr_dec_float(v.dec_);
  return v.tag == MR_IS_INT ? (double)v.int_ : mr__holds(v, MR_IS_FLOAT, __func__) ? v.float_ : 0;
}

// mr_len returns the items of a list or the entries of a map, and 0 for NULL.
MR__FN size_t mr_len(mr_value v) {
  return v.tag == MR_IS_MAP ? v.count_ / 2 : mr__holds(v, MR_IS_LIST, __func__) ? v.count_ : 0;
}

MR__HOT void mr__check_index(mr_value v, size_t i) {
  if (i >= mr_len(v)) mr_panic("index %zu is out of range for %s of length %zu", i, mr__tag_name(v.tag), mr_len(v));
}

// mr_item returns item i of a list, or the value of entry i of a map.
MR__FN mr_value mr_item(mr_value v, size_t i) {
  mr__check_index(v, i);
  return v.items_[v.tag == MR_IS_MAP ? 2 * i + 1 : i];
}

// mr_key returns the key of entry i of a map.
MR__FN mr_value mr_key(mr_value map, size_t i) {
  mr__holds(map, MR_IS_MAP, __func__);
  mr__check_index(map, i);
  return map.items_[2 * i];
}

MR__FN bool mr__same_key(mr_value a, mr_value b) {
  if (a.tag != b.tag) return false;
  switch (a.tag) {
  case MR_IS_STRING: return mr_equal(a.str_, b.str_);
  case MR_IS_DECIMAL: return mr_dec_compare(a.dec_, b.dec_) == 0;
  case MR_IS_TIME: return a.time_.seconds == b.time_.seconds && a.time_.nanos == b.time_.nanos;
  case MR_IS_FLOAT: return a.float_ == b.float_;
  default: return (a.tag == MR_IS_BOOL || a.tag == MR_IS_INT) && a.int_ == b.int_;
  }
}

MR__FN mr_value *mr__entry(mr_value map, mr_value key, const char *caller) {
  for (size_t i = 0; mr__holds(map, MR_IS_MAP, caller) && i < map.count_; i += 2)
    if (mr__same_key(map.items_[i], key)) return &map.items_[i + 1];
  return NULL;
}

// mr_field returns a struct's field, or a map's value for a key, or else NULL.
#define mr_field(map, key) mr__field(map, mr_value_of(key))
MR__FN mr_value mr__field(mr_value map, mr_value key) {
  mr_value *found = mr__entry(map, key, "mr_field");
  return found ? *found : MR_NULL;
}

// mr__extend appends in place only where no other copy can see it, and never to what
// a schema function made, which must be the same for every batch.
MR__FN void mr__extend(mr_value *v, mr_value item) {
  size_t n = v->count_;
  if (!v->used_ || *v->used_ != n || (n >= 4 && (n & (n - 1)) == 0) || (uintptr_t)v->used_ < mr__arena.kept) {
    uint64_t room = 4;
    while (room <= n) room *= 2;
    v->items_ = mr__move(v->items_, n * sizeof item, room * sizeof item);
    v->used_ = mr__take(sizeof *v->used_);
  }
  v->items_[n] = item;
  *v->used_ = v->count_ = n + 1;
}

// mr_push appends to a list, which may start as NULL. Other copies of it stay as they are.
#define mr_push(list, item) mr__push(list, mr_value_of(item))
MR__FN void mr__push(mr_value *list, mr_value item) {
  if (!mr__holds(*list, MR_IS_LIST, "mr_push")) *list = MR_EMPTY_LIST;
  mr__extend(list, item);
}

// mr_put sets a key of a map, which may start as NULL. Other copies of it stay as they are.
#define mr_put(map, key, value) mr__put(map, mr_value_of(key), mr_value_of(value))
MR__FN void mr__put(mr_value *map, mr_value key, mr_value value) {
  mr_value *found = mr__entry(*map, key, "mr_put");
  if (map->tag == MR_IS_NULL) *map = MR_EMPTY_MAP;
  if (found) {
    ptrdiff_t at = found - map->items_;
    map->items_ = mr__move(map->items_, map->count_ * sizeof value, map->count_ * sizeof value);
    map->items_[at] = value, map->used_ = NULL;
  } else {
    mr__extend(map, key), mr__extend(map, value);
  }
}

MR__FN mr_value mr__collect(mr_tag tag, const mr_value *items, size_t count) {
  if (tag == MR_IS_MAP && count % 2) mr_panic("mr_map needs a value after each key");
  return (mr_value){tag, .items_ = mr__move(items, count * sizeof *items, count * sizeof *items), .count_ = count};
}

// mr_list(1, 2, 3) and mr_map("number", 7, "street", street) take up to 16 arguments.
#define mr_list(...) \
  mr__collect(MR_IS_LIST, (const mr_value[]){MR__EACH(mr_value_of, __VA_ARGS__)}, MR__COUNT(__VA_ARGS__))
#define mr_map(...) \
  mr__collect(MR_IS_MAP, (const mr_value[]){MR__EACH(mr_value_of, __VA_ARGS__)}, MR__COUNT(__VA_ARGS__))

#endif
