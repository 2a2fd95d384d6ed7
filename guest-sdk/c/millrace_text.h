// Part of millrace.h: text. Wherever a macro here takes text, that is an mr_str or a C string.
#ifndef MILLRACE_TEXT_H
#define MILLRACE_TEXT_H

#include "millrace_base.h"

// An mr_str is a view of bytes, with no NUL after them.
typedef struct {
  const char *data;
  size_t len;
} mr_str;

// mr_text makes an mr_str of text. For a literal that costs nothing.
MR__HOT MR__OVERLOAD mr_str mr_text(mr_str s) { return s; }
MR__HOT MR__OVERLOAD mr_str mr_text(const char *s) {
  size_t n = 0;
  while (s && s[n]) n++;
  return (mr_str){s, n};
}

// mr__overread hides where p points, since the compiler takes reads past an object's end for
// impossible. MR__SLACK makes them safe.
MR__HOT const char *mr__overread(const char *p) {
  __asm__("" : "+r"(p));
  return p;
}

MR__HOT uint64_t mr__word(const char *p) {
  uint64_t word;
  __builtin_memcpy(&word, p, 8);
  return word;
}

// mr__copy may write up to MR__SLACK bytes too many. memory.copy is a call out of the
// compiled code, which costs more than moving a short string by words.
MR__HOT char *mr__copy(char *to, mr_str s) {
  if (__builtin_constant_p(s.len) || MR__UNLIKELY(s.len > MR__SLACK)) {
    __builtin_memcpy(to, s.data, s.len);
  } else {
    const char *from = mr__overread(s.data);
    __builtin_memcpy(to, from, 16);
    if (s.len > 16) __builtin_memcpy(to + 16, from + 16, 16);
  }
  return to + s.len;
}

MR__HOT bool mr__equal(mr_str a, mr_str b) {
  if (a.len != b.len) return false;
  size_t i = 0;
  for (; i + 8 <= b.len; i += 8)
    if (mr__word(a.data + i) != mr__word(b.data + i)) return false;
  for (; i < b.len; i++)
    if (a.data[i] != b.data[i]) return false;
  return true;
}
#define mr_equal(a, b) mr__equal(mr_text(a), mr_text(b))

// mr_compare returns a number below, at or above 0 as a's bytes sort before, with or after b's.
#define mr_compare(a, b) mr__compare(mr_text(a), mr_text(b))
MR__FN int mr__compare(mr_str a, mr_str b) {
  int order = memcmp(a.data, b.data, a.len < b.len ? a.len : b.len);
  return order ? order : (a.len > b.len) - (a.len < b.len);
}

// mr_slice returns the bytes from start up to end, both cut down to fit.
MR__HOT mr_str mr_slice(mr_str s, size_t start, size_t end) {
  if (end > s.len) end = s.len;
  if (start > end) start = end;
  return (mr_str){s.data + start, end - start};
}

#define mr_starts_with(s, prefix) mr__starts_with(mr_text(s), mr_text(prefix))
MR__HOT bool mr__starts_with(mr_str s, mr_str prefix) { return mr__equal(mr_slice(s, 0, prefix.len), prefix); }

#define mr_ends_with(s, suffix) mr__ends_with(mr_text(s), mr_text(suffix))
MR__HOT bool mr__ends_with(mr_str s, mr_str suffix) {
  return mr__equal(mr_slice(s, s.len - suffix.len, s.len), suffix);
}

MR__HOT uint64_t mr__matches(const char *p, char byte) {
  const uint64_t ones = 0x0101010101010101;
  uint64_t x = mr__word(p) ^ ones * (unsigned char)byte;
  return (x - ones) & ~x & ones << 7; // its lowest bit is in the first byte that matched
}

MR__HOT ptrdiff_t mr__find_byte(mr_str s, char byte) {
  const char *p = mr__overread(s.data);
  // The first 16 bytes take no branch, which would be hard to predict.
  uint64_t low = mr__matches(p, byte), high = mr__matches(p + 8, byte);
  size_t at = (low ? 0 : 8) + (size_t)__builtin_ctzll((low ? low : high) | 1ull << 63) / 8;
  if (!(low | high)) {
    for (at = 16; at < s.len && !(low = mr__matches(p + at, byte));) at += 8;
    if (low) at += (size_t)__builtin_ctzll(low) / 8;
  }
  return at < s.len ? (ptrdiff_t)at : -1;
}

MR__FN ptrdiff_t mr__find_long(mr_str s, mr_str part) {
  for (size_t at = 0; part.len <= s.len - at; at++)
    if (mr__equal((mr_str){s.data + at, part.len}, part)) return (ptrdiff_t)at;
  return -1;
}

// mr_find returns where part first occurs in s, or -1.
#define mr_find(s, part) mr__find(mr_text(s), mr_text(part))
MR__HOT ptrdiff_t mr__find(mr_str s, mr_str part) {
  return part.len == 1 ? mr__find_byte(s, part.data[0]) : mr__find_long(s, part);
}

#define mr_contains(s, part) (mr_find(s, part) >= 0)

// mr_cut gives the text before and after the first separator, and reports whether there is
// one. If not, all of s is before. Either pointer may be NULL.
#define mr_cut(s, separator, before, after) mr__cut(mr_text(s), mr_text(separator), before, after)
MR__HOT bool mr__cut(mr_str s, mr_str separator, mr_str *before, mr_str *after) {
  ptrdiff_t at = mr__find(s, separator);
  size_t end = at < 0 ? s.len : (size_t)at, next = at < 0 ? s.len : end + separator.len;
  if (before) *before = (mr_str){s.data, end};
  if (after) *after = (mr_str){s.data + next, s.len - next};
  return at >= 0;
}

// mr_split takes the next piece off *rest, and returns false after the last:
//
//   for (mr_str rest = list, item; mr_split(&rest, ",", &item);) ...
#define mr_split(rest, separator, piece) mr__split(rest, mr_text(separator), piece)
MR__HOT bool mr__split(mr_str *rest, mr_str separator, mr_str *piece) {
  if (!rest->data) return false;
  if (!separator.len) mr__die("mr_split needs a separator that is not empty");
  if (!mr__cut(*rest, separator, piece, rest)) rest->data = NULL;
  return true;
}

MR__HOT bool mr__is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
MR__HOT bool mr__is_digit(char c) { return c >= '0' && c <= '9'; }

// mr_trim removes ASCII white space from both ends.
MR__FN mr_str mr_trim(mr_str s) {
  while (s.len && mr__is_space(s.data[0])) s.data++, s.len--;
  while (s.len && mr__is_space(s.data[s.len - 1])) s.len--;
  return s;
}

// mr_first_chars returns the first n code points of UTF-8 text.
MR__HOT mr_str mr_first_chars(mr_str s, size_t n) {
  size_t end = 0;
  for (; n > 0 && end < s.len; n--) {
    unsigned char lead = (unsigned char)s.data[end];
    end += lead < 0xc0 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  }
  return mr_slice(s, 0, end);
}

// mr_char_count returns the number of code points in UTF-8 text.
MR__FN size_t mr_char_count(mr_str s) {
  size_t n = 0;
  for (size_t i = 0; i < s.len; i++) n += (s.data[i] & 0xc0) != 0x80;
  return n;
}

MR__FN mr_str mr__flip_case(mr_str s, char a) {
  char *out = mr__take(s.len);
  for (size_t i = 0; i < s.len; i++) out[i] = s.data[i] >= a && s.data[i] < a + 26 ? s.data[i] ^ 0x20 : s.data[i];
  return (mr_str){out, s.len};
}

// mr_upper and mr_lower change the letters of ASCII only.
MR__FN mr_str mr_upper(mr_str s) { return mr__flip_case(s, 'a'); }
MR__FN mr_str mr_lower(mr_str s) { return mr__flip_case(s, 'A'); }

// An mr_builder collects text. It starts as {0}, and `text` is what it has so far.
typedef struct {
  mr_str text;
  size_t capacity_;
} mr_builder;

MR__FN void mr__append(mr_builder *b, const mr_str *parts, size_t count) {
  for (const mr_str *part = parts; part < parts + count; part++) {
    uint64_t need = (uint64_t)b->text.len + part->len + MR__SLACK;
    if (need > b->capacity_) {
      b->text.data = mr__move(b->text.data, b->text.len, need + b->text.len + MR__SLACK);
      b->capacity_ = (size_t)need + b->text.len + MR__SLACK;
    }
    mr__copy((char *)b->text.data + b->text.len, *part);
    b->text.len += part->len;
  }
}

#define MR__TEXTS(...) (const mr_str[]){MR__EACH(mr_text, __VA_ARGS__)}, MR__COUNT(__VA_ARGS__)

// mr_append adds up to 16 pieces of text to a builder.
#define mr_append(builder, ...) mr__append(builder, MR__TEXTS(__VA_ARGS__))

// mr_join returns up to 16 pieces of text as one.
#define mr_join(...) mr__join(MR__TEXTS(__VA_ARGS__))
MR__FN mr_str mr__join(const mr_str *parts, size_t count) {
  mr_builder b = {0};
  mr__append(&b, parts, count);
  return b.text;
}

// mr_replace returns s with every `old`, unless that is empty, replaced.
#define mr_replace(s, old, with) mr__replace(mr_text(s), mr_text(old), mr_text(with))
MR__FN mr_str mr__replace(mr_str s, mr_str old, mr_str with) {
  mr_builder b = {0};
  for (mr_str before; old.len && mr__find(s, old) >= 0; mr_append(&b, before, with)) mr__cut(s, old, &before, &s);
  mr_append(&b, s);
  return b.text;
}

// mr_c_string returns a copy with a NUL after it.
MR__FN char *mr_c_string(mr_str s) { return __builtin_memcpy(mr_alloc(s.len + 1), s.data, s.len); }

// mr__sign takes a sign off *s, and reports whether it was a minus.
MR__FN bool mr__sign(mr_str *s) {
  bool negative = mr_starts_with(*s, "-");
  if (negative || mr_starts_with(*s, "+")) s->data++, s->len--;
  return negative;
}

// mr_parse_int reads a whole decimal integer, and reports whether s is one that fits.
#define mr_parse_int(s, out) mr__parse_int(mr_text(s), out)
MR__FN bool mr__parse_int(mr_str s, int64_t *out) {
  bool negative = mr__sign(&s);
  uint64_t n = 0;
  for (size_t i = 0; i < s.len; i++) {
    if (!mr__is_digit(s.data[i]) || n > INT64_MAX / 10) return false;
    n = n * 10 + (uint64_t)(s.data[i] - '0');
  }
  if (!s.len || n > (uint64_t)INT64_MAX + negative) return false;
  *out = (int64_t)(negative ? -n : n);
  return true;
}

#endif
