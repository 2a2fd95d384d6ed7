// Part of millrace.h: the long unsigned integers behind decimals and the printing of floats.
#ifndef MILLRACE_BIG_H
#define MILLRACE_BIG_H

#include "millrace_text.h"

// The longest is a double of 1,024 bits with MR__MAX_PLACES more digits.
enum { MR__MAX_PLACES = 60, MR__LIMBS = 48 };

// The lowest limb is first, and the highest in use is not 0.
typedef struct {
  int len;
  uint32_t limbs[MR__LIMBS];
} mr__big;

MR__HOT uint32_t mr__limb(const mr__big *a, int i) { return i < a->len ? a->limbs[i] : 0; }
MR__HOT uint64_t mr__big_word(const mr__big *a, int i) {
  return (uint64_t)mr__limb(a, 2 * i + 1) << 32 | mr__limb(a, 2 * i);
}
MR__HOT int mr__big_bits(const mr__big *a) { return a->len ? 32 * a->len - __builtin_clz(a->limbs[a->len - 1]) : 0; }

MR__HOT void mr__big_trim(mr__big *a) {
  while (a->len && !a->limbs[a->len - 1]) a->len--;
}

MR__FN void mr__big_set(mr__big *a, uint64_t high, uint64_t low) {
  __builtin_memcpy(a->limbs, (uint64_t[]){low, high}, 16);
  a->len = 4;
  mr__big_trim(a);
}

// mr__big_mul_add sets a to a * factor + carry.
MR__FN void mr__big_mul_add(mr__big *a, uint32_t factor, uint64_t carry) {
  for (int i = 0; i < a->len; i++, carry >>= 32) a->limbs[i] = (uint32_t)(carry += (uint64_t)a->limbs[i] * factor);
  if (carry) a->limbs[a->len++] = (uint32_t)carry;
}

// mr__big_scale multiplies a by base, 2 or 10, n times. It does nothing for n below 1.
MR__FN void mr__big_scale(mr__big *a, uint32_t base, int n) {
  while (n > 0) {
    uint32_t factor = 1;
    for (; n > 0 && factor <= UINT32_MAX / 10; n--) factor *= base;
    mr__big_mul_add(a, factor, 0);
  }
}

MR__FN int mr__big_compare(const mr__big *a, const mr__big *b) {
  for (int i = (a->len > b->len ? a->len : b->len) - 1; i >= 0; i--)
    if (mr__limb(a, i) != mr__limb(b, i)) return mr__limb(a, i) < mr__limb(b, i) ? -1 : 1;
  return 0;
}

// mr__big_add sets a to a + sign * b, which must not be negative.
MR__FN void mr__big_add(mr__big *a, int sign, const mr__big *b) {
  int len = (a->len > b->len ? a->len : b->len) + 1;
  int64_t carry = 0;
  for (int i = 0; i < len; i++, carry >>= 32)
    a->limbs[i] = (uint32_t)(carry += mr__limb(a, i) + sign * (int64_t)mr__limb(b, i));
  a->len = len;
  mr__big_trim(a);
}

MR__FN void mr__big_mul(mr__big *product, const mr__big *a, const mr__big *b) {
  product->len = 0;
  for (int i = 0; i < a->len; i++) {
    uint64_t carry = 0;
    for (int j = 0; j <= b->len; j++, carry >>= 32)
      product->limbs[i + j] = (uint32_t)(carry += (uint64_t)a->limbs[i] * mr__limb(b, j) + mr__limb(product, i + j));
    product->len = i + b->len + 1;
  }
  mr__big_trim(product);
}

// mr__big_div_small divides a, and returns the remainder.
MR__FN uint32_t mr__big_div_small(mr__big *a, uint32_t divisor) {
  uint64_t rest = 0;
  for (int i = a->len - 1; i >= 0; i--, rest %= divisor)
    a->limbs[i] = (uint32_t)((rest = rest << 32 | a->limbs[i]) / divisor);
  mr__big_trim(a);
  return (uint32_t)rest;
}

// mr__big_div divides a, and rounds to the nearest. A tie goes up, or else to the even.
MR__FN void mr__big_div(mr__big *a, const mr__big *divisor, bool ties_up) {
  mr__big rest;
  mr__big_set(&rest, 0, divisor->len == 1 ? mr__big_div_small(a, divisor->limbs[0]) : 0);
  for (int i = divisor->len == 1 ? -1 : mr__big_bits(a) - 1; i >= 0; i--) {
    uint32_t *limb = &a->limbs[i / 32], bit = 1u << i % 32;
    mr__big_mul_add(&rest, 2, (*limb & bit) != 0);
    *limb &= ~bit;
    if (mr__big_compare(&rest, divisor) >= 0) mr__big_add(&rest, -1, divisor), *limb |= bit;
  }
  mr__big_trim(a);
  mr__big_mul_add(&rest, 2, 0);
  int half = mr__big_compare(&rest, divisor);
  mr__big_mul_add(a, 1, half > 0 || (half == 0 && (ties_up || mr__limb(a, 0) & 1)));
}

// mr__big_shift multiplies a by 2^twos and 10^tens, and rounds as mr__big_div does.
MR__FN void mr__big_shift(mr__big *a, int twos, int tens, bool ties_up) {
  mr__big_scale(a, 2, twos), mr__big_scale(a, 10, tens);
  if (twos >= 0 && tens >= 0) return;
  mr__big divisor;
  mr__big_set(&divisor, 0, 1);
  mr__big_scale(&divisor, 2, -twos), mr__big_scale(&divisor, 10, -tens);
  mr__big_div(a, &divisor, ties_up);
}

// mr__big_text spells a, which it uses up, with a point before the last `places` digits.
MR__FN mr_str mr__big_text(mr__big *a, int places) {
  size_t size = (size_t)(10 * a->len + places + 2);
  char *end = (char *)mr__take(size) + size, *p = end;
  for (int i = 0; a->len || i <= places; i++) {
    if (i == places && places) *--p = '.';
    *--p = (char)('0' + mr__big_div_small(a, 10));
  }
  return (mr_str){p, (size_t)(end - p)};
}

#endif
