// Part of millrace.h: exact numbers of up to 38 digits. Rounding is half away from zero.
#ifndef MILLRACE_DECIMAL_H
#define MILLRACE_DECIMAL_H

#include "millrace_big.h"

// An mr_dec is a 128-bit integer, divided by 10^scale. An operation that fails gives one with an
// `error`, which later operations pass on, and which fails the row if it is written to a column.
typedef struct {
  uint64_t low;
  int64_t high;
  int scale;
  const char *error;
} mr_dec;

enum { MR__MAX_DIGITS = 38 };

MR__HOT mr_dec mr__dec_error(const char *why) { return (mr_dec){.error = why}; }

// mr_dec_of(1999, 2) is 19.99.
MR__HOT mr_dec mr_dec_of(int64_t unscaled, int scale) {
  if (scale < 0 || scale > MR__MAX_DIGITS) return mr__dec_error("a decimal's scale must be from 0 to 38");
  return (mr_dec){(uint64_t)unscaled, unscaled >> 63, scale, NULL};
}

MR__HOT mr_dec mr_dec_neg(mr_dec d) {
  d.high = (int64_t)(~(uint64_t)d.high + (d.low == 0)), d.low = -d.low;
  return d;
}

// mr__magnitude sets n to the digits of d, and `zeros` more.
MR__FN void mr__magnitude(mr__big *n, mr_dec d, int zeros) {
  if (d.high < 0) d = mr_dec_neg(d);
  mr__big_set(n, (uint64_t)d.high, d.low);
  mr__big_scale(n, 10, zeros);
}

// mr__dec_from rounds n, which has the scale `from`, to a decimal of the given precision and scale.
MR__FN mr_dec mr__dec_from(mr__big *n, bool negative, int from, int precision, int scale) {
  mr_dec d = mr_dec_of(0, scale);
  if (d.error) return d;
  mr__big limit;
  mr__big_set(&limit, 0, 1);
  mr__big_scale(&limit, 10, precision);
  mr__big_shift(n, 0, scale - from, true);
  if (mr__big_compare(n, &limit) >= 0) return mr__dec_error("decimal overflow");
  d.low = mr__big_word(n, 0), d.high = (int64_t)mr__big_word(n, 1);
  return negative ? mr_dec_neg(d) : d;
}

MR__FN mr_dec mr__dec_fit(mr_dec d, int precision, int scale) {
  mr__big n;
  mr__magnitude(&n, d, 0);
  return d.error ? d : mr__dec_from(&n, d.high < 0, d.scale, precision, scale);
}

// mr_dec_round returns d at another scale.
MR__FN mr_dec mr_dec_round(mr_dec d, int scale) { return mr__dec_fit(d, MR__MAX_DIGITS, scale); }

// mr__dec_sum sets n to the magnitude of a + b at the larger scale, and returns its sign.
MR__FN int mr__dec_sum(mr__big *n, mr_dec a, mr_dec b) {
  mr__big m;
  mr__magnitude(n, a, b.scale - a.scale), mr__magnitude(&m, b, a.scale - b.scale);
  bool alike = (a.high < 0) == (b.high < 0);
  if (!alike && mr__big_compare(n, &m) < 0) return mr__dec_sum(n, b, a);
  mr__big_add(n, alike ? 1 : -1, &m);
  return !n->len ? 0 : a.high < 0 ? -1 : 1;
}

// mr_dec_add and mr_dec_sub are exact, at the larger of the two scales.
MR__FN mr_dec mr_dec_add(mr_dec a, mr_dec b) {
  if (a.error || b.error) return a.error ? a : b;
  mr__big n;
  int scale = a.scale > b.scale ? a.scale : b.scale, sign = mr__dec_sum(&n, a, b);
  return mr__dec_from(&n, sign < 0, scale, MR__MAX_DIGITS, scale);
}

MR__FN mr_dec mr_dec_sub(mr_dec a, mr_dec b) { return mr_dec_add(a, mr_dec_neg(b)); }

// mr_dec_mul and mr_dec_div round once, to the given scale.
MR__FN mr_dec mr_dec_mul(mr_dec a, mr_dec b, int scale) {
  if (a.error || b.error) return a.error ? a : b;
  mr__big x, y, product;
  mr__magnitude(&x, a, 0), mr__magnitude(&y, b, 0);
  mr__big_mul(&product, &x, &y);
  return mr__dec_from(&product, (a.high < 0) != (b.high < 0), a.scale + b.scale, MR__MAX_DIGITS, scale);
}

MR__FN mr_dec mr_dec_div(mr_dec a, mr_dec b, int scale) {
  mr_dec zero = mr_dec_of(0, scale);
  if (a.error || b.error || zero.error) return a.error ? a : b.error ? b : zero;
  if (!b.low && !b.high) return mr__dec_error("division by zero");
  mr__big x, y;
  int zeros = scale + b.scale - a.scale;
  mr__magnitude(&x, a, zeros), mr__magnitude(&y, b, -zeros);
  mr__big_div(&x, &y, true);
  return mr__dec_from(&x, (a.high < 0) != (b.high < 0), scale, MR__MAX_DIGITS, scale);
}

// The functions below have no way to pass an error on, so they panic on one.
MR__HOT mr_dec mr__dec_sound(mr_dec d) {
  if (d.error) mr__die(d.error);
  return d;
}

// mr_dec_compare returns -1, 0 or 1 as a is below, equal to or above b.
MR__FN int mr_dec_compare(mr_dec a, mr_dec b) {
  mr__big n;
  return mr__dec_sum(&n, mr__dec_sound(a), mr_dec_neg(mr__dec_sound(b)));
}

// mr_dec_text spells d with all the digits of its scale.
MR__FN mr_str mr_dec_text(mr_dec d) {
  mr__big n;
  mr__magnitude(&n, mr__dec_sound(d), 0);
  return mr_join(d.high < 0 ? "-" : "", mr__big_text(&n, d.scale));
}

// mr_dec_float returns the nearest double.
MR__FN double mr_dec_float(mr_dec d) {
  mr__big n;
  mr__magnitude(&n, mr__dec_sound(d), 0);
  double x = 1;
  if (mr__big_bits(&n) <= 53 && d.scale <= 22) { // both are exact, so the division rounds once
    for (int i = 0; i < d.scale; i++) x *= 10;
    return (double)(int64_t)d.low / x;
  }
  // Doubled until it has 53 bits before the point, it rounds as an integer.
  int twos = 54 - mr__big_bits(&n) + d.scale * 3322 / 1000;
  do {
    mr__magnitude(&n, d, 0);
    mr__big_shift(&n, twos--, -d.scale, false);
  } while (mr__big_bits(&n) > 53);
  uint64_t unit = (uint64_t)(1023 - (twos + 1)) << 52;
  __builtin_memcpy(&x, &unit, 8);
  return (d.high < 0 ? -x : x) * (double)mr__big_word(&n, 0);
}

// mr_dec_parse reads text such as "-19.50", whose places become the scale.
#define mr_dec_parse(s) mr__dec_parse(mr_text(s))
MR__FN mr_dec mr__dec_parse(mr_str s) {
  bool negative = mr__sign(&s);
  ptrdiff_t point = mr_find(s, ".");
  mr__big n;
  mr__big_set(&n, 0, 0);
  bool sound = s.len > (point < 0 ? 0u : 1u);
  for (size_t i = 0; sound && i < s.len && n.len <= 4; i++)
    if ((ptrdiff_t)i != point && (sound = mr__is_digit(s.data[i])))
      mr__big_mul_add(&n, 10, (uint64_t)(s.data[i] - '0'));
  int scale = point < 0 ? 0 : (int)s.len - (int)point - 1;
  return sound ? mr__dec_from(&n, negative, scale, MR__MAX_DIGITS, scale)
               : mr__dec_error("the text is not a decimal number");
}

#endif
