// Part of millrace.h: formatted text. Formats are printf's, with all its flags but #, and the
// conversions d i u o x X c s p f e g and %. A float has at most 60 digits after its point.
#ifndef MILLRACE_FORMAT_H
#define MILLRACE_FORMAT_H

#include "millrace_big.h"

// MR_FMT passes an mr_str, which it evaluates twice, for "%.*s".
#define MR_FMT(s) (int)(s).len, (s).data

typedef struct {
  bool left, zeros;
  const char *sign;
  int width, precision; // -1 if there is none
} mr__spec;

MR__FN mr_str mr__repeat(char c, ptrdiff_t n) {
  return n > 0 ? (mr_str){__builtin_memset(mr__take((size_t)n), c, (size_t)n), (size_t)n} : (mr_str){"", 0};
}

MR__FN mr_str mr__digits(uint64_t n, unsigned base, int at_least) {
  char *end = (char *)mr__take(22) + 22, *p = end;
  for (; n; n /= base) *--p = "0123456789abcdef"[n % base];
  mr_str digits = {p, (size_t)(end - p)};
  return at_least > end - p ? mr_join(mr__repeat('0', at_least - (end - p)), digits) : digits;
}

// mr__scaled spells x times 10^tens, rounded, with a point before the last `places` digits.
MR__FN mr_str mr__scaled(double x, int tens, int places) {
  uint64_t bits = mr__word((const char *)&x), fraction = bits & ((1ull << 52) - 1);
  int exponent = bits >> 52 & 0x7ff;
  mr__big n;
  mr__big_set(&n, 0, exponent ? fraction | 1ull << 52 : fraction);
  mr__big_shift(&n, x == 0 ? 0 : (exponent ? exponent : 1) - 1075, tens, false);
  return mr__big_text(&n, places);
}

// mr__exponent returns the power of ten of x, once that is rounded to places + 1 digits.
MR__FN int mr__exponent(double x, int places) {
  int power = 0;
  for (double y = x; y != 0 && y < 1; y *= 10) power--;
  for (double y = x; y >= 10; y /= 10) power++;
  if (x == 0) return 0;
  // That may be one too many, so the search starts below it.
  for (power--; mr__scaled(x, places - power, 0).len > (size_t)places + 1;) power++;
  return power;
}

MR__FN mr_str mr__float_text(double x, char conversion, int places) {
  if (x != x || x > 1.7976931348623157e308) return mr_text(x != x ? "nan" : "inf");
  places = places < 0 ? 6 : places > MR__MAX_PLACES ? MR__MAX_PLACES : places;
  if (conversion == 'f') return mr__scaled(x, places, places);
  if (conversion == 'g' && places > 0) places--;
  int power = mr__exponent(x, places);
  bool plain = conversion == 'g' && power >= -4 && power <= places;
  mr_str s = mr__scaled(x, places - power, plain ? places - power : places);
  if (conversion == 'g' && mr_contains(s, ".")) {
    while (mr_ends_with(s, "0")) s.len--;
    s.len -= mr_ends_with(s, ".");
  }
  return plain ? s : mr_join(s, power < 0 ? "e-" : "e+", mr__digits((uint64_t)__builtin_abs(power), 10, 2));
}

MR__FN int mr__spec_number(const char **p, va_list *args) {
  int n = 0;
  if (**p == '*') return ++*p, va_arg(*args, int);
  while (mr__is_digit(**p)) n = n * 10 + *(*p)++ - '0';
  return n;
}

// mr__convert spells the next argument, less its sign, which it puts in the spec.
MR__FN mr_str mr__convert(const char **p, mr__spec *spec, va_list *args) {
  int longs = 0, shorts = 0; // long, size_t and ptrdiff_t are all as wide as int
  for (; **p == 'l' || **p == 'j' || **p == 'h' || **p == 'z' || **p == 't'; ++*p)
    longs += (**p == 'l') + 2 * (**p == 'j'), shorts += **p == 'h';
  int spare_bits = longs > 1 ? 0 : shorts > 1 ? 56 : shorts ? 48 : 32;
  char c = *(*p)++;
  if (c == 'f' || c == 'e' || c == 'g') {
    double x = va_arg(*args, double);
    if (__builtin_signbit(x) && x == x) spec->sign = "-";
    spec->zeros &= __builtin_isfinite(x);
    return mr__float_text(__builtin_fabs(x), c, spec->precision);
  }
  if (c != 'd' && c != 'i') spec->sign = c == 'p' ? "0x" : "";
  if (c == '%') return mr_text("%");
  if (c == 'c') return mr__repeat((char)va_arg(*args, int), 1);
  if (c == 's') {
    mr_str s = {va_arg(*args, const char *), 0};
    while (s.data && s.len < (size_t)spec->precision && s.data[s.len]) s.len++;
    return s;
  }
  if (!mr_contains("diuoxXp", ((mr_str){&c, 1})))
    mr__die("a format has a conversion other than d i u o x X c s p f e g and %");
  uint64_t n = (spare_bits ? va_arg(*args, unsigned) : va_arg(*args, uint64_t)) << spare_bits;
  if ((c == 'd' || c == 'i') && (int64_t)n < 0) spec->sign = "-", n = -n;
  spec->zeros &= spec->precision < 0;
  unsigned base = c == 'o' ? 8 : c == 'x' || c == 'X' || c == 'p' ? 16 : 10;
  mr_str digits = mr__digits(n >> spare_bits, base, spec->precision < 0 ? 1 : spec->precision);
  return c == 'X' ? mr_upper(digits) : digits;
}

MR__FN mr_str mr__vformat(const char *p, va_list *args) {
  mr_builder b = {{"", 0}, 0};
  while (*p) {
    mr_str plain = {p, 0};
    while (*p && *p != '%') p++, plain.len++;
    mr_append(&b, plain);
    if (!*p++) break;
    mr__spec spec = {.sign = "", .precision = -1};
    for (; *p == '-' || *p == '0' || *p == '+' || *p == ' '; p++) {
      spec.left |= *p == '-', spec.zeros |= *p == '0';
      if (*p == '+' || (*p == ' ' && !*spec.sign)) spec.sign = *p == '+' ? "+" : " ";
    }
    if ((spec.width = mr__spec_number(&p, args)) < 0) spec.left = true, spec.width = -spec.width;
    if (*p == '.') p++, spec.precision = mr__spec_number(&p, args);
    mr_str body = mr__convert(&p, &spec, args);
    mr_str pad =
        mr__repeat(spec.zeros && !spec.left ? '0' : ' ', spec.width - (ptrdiff_t)(body.len + strlen(spec.sign)));
    if (spec.left) mr_append(&b, spec.sign, body, pad);
    else if (spec.zeros) mr_append(&b, spec.sign, pad, body);
    else mr_append(&b, pad, spec.sign, body);
  }
  return b.text;
}

// MR__FORMATTED declares `text`: a variadic function's formatted arguments.
#define MR__FORMATTED(text, format)         \
  va_list args;                             \
  va_start(args, format);                   \
  mr_str text = mr__vformat(format, &args); \
  va_end(args)

// mr_format returns formatted text.
MR__FN MR__PRINTF(1) mr_str mr_format(const char *format, ...) {
  MR__FORMATTED(text, format);
  return text;
}

// mr_log writes a line to the job's log.
MR__FN MR__PRINTF(1) void mr_log(const char *format, ...) {
  MR__FORMATTED(text, format);
  mr__write_line("", text.data, text.len);
}

// mr_panic traps. In a row function that fails only the row, but it costs a fresh instance.
MR__COLD MR__PRINTF(1) _Noreturn void mr_panic(const char *format, ...) {
  MR__FORMATTED(text, format);
  mr__die(mr_c_string(text));
}

#endif
