// Part of millrace.h: what stands in for the C library. Memory, the log and panics.
#ifndef MILLRACE_BASE_H
#define MILLRACE_BASE_H

#if !defined(__clang__) || !defined(__wasm32__) || !defined(__wasm_bulk_memory__)
#error "build with `millrace build`, or with clang --target=wasm32 -mbulk-memory"
#endif

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Functions are static and variables weak, so that any number of files can include the SDK.
#define MR__FN static __attribute__((unused))
#define MR__HOT static inline __attribute__((unused, always_inline))
#define MR__COLD static __attribute__((unused, noinline, cold))
#define MR__SHARED __attribute__((weak))
#define MR__OVERLOAD __attribute__((overloadable))
#define MR__FORBID(why) __attribute__((overloadable, unavailable(why)))
#define MR__PRINTF(at) __attribute__((format(printf, at, at + 1)))
#define MR__UNLIKELY(x) __builtin_expect(!!(x), 0)
#define MR__WASI(name) __attribute__((import_module("wasi_snapshot_preview1"), import_name(name)))

// MR__EACH(f, a, b) is f(a), f(b), for 1 to 16 arguments, and MR__COUNT(a, b) is 2.
#define MR__17TH(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, x, ...) x
#define MR__COUNT(...) MR__17TH(__VA_ARGS__, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define MR__PASTE(a, b) a##b
#define MR__EACH_OF(n) MR__PASTE(MR__EACH, n)
#define MR__EACH(f, ...) MR__EACH_OF(MR__COUNT(__VA_ARGS__))(f, __VA_ARGS__)
#define MR__EACH1(f, x) f(x)
#define MR__EACH2(f, x, ...) f(x), MR__EACH1(f, __VA_ARGS__)
#define MR__EACH3(f, x, ...) f(x), MR__EACH2(f, __VA_ARGS__)
#define MR__EACH4(f, x, ...) f(x), MR__EACH3(f, __VA_ARGS__)
#define MR__EACH5(f, x, ...) f(x), MR__EACH4(f, __VA_ARGS__)
#define MR__EACH6(f, x, ...) f(x), MR__EACH5(f, __VA_ARGS__)
#define MR__EACH7(f, x, ...) f(x), MR__EACH6(f, __VA_ARGS__)
#define MR__EACH8(f, x, ...) f(x), MR__EACH7(f, __VA_ARGS__)
#define MR__EACH9(f, x, ...) f(x), MR__EACH8(f, __VA_ARGS__)
#define MR__EACH10(f, x, ...) f(x), MR__EACH9(f, __VA_ARGS__)
#define MR__EACH11(f, x, ...) f(x), MR__EACH10(f, __VA_ARGS__)
#define MR__EACH12(f, x, ...) f(x), MR__EACH11(f, __VA_ARGS__)
#define MR__EACH13(f, x, ...) f(x), MR__EACH12(f, __VA_ARGS__)
#define MR__EACH14(f, x, ...) f(x), MR__EACH13(f, __VA_ARGS__)
#define MR__EACH15(f, x, ...) f(x), MR__EACH14(f, __VA_ARGS__)
#define MR__EACH16(f, x, ...) f(x), MR__EACH15(f, __VA_ARGS__)

// The compiler may call these by itself. A definition in another file wins.

MR__SHARED void *memcpy(void *to, const void *from, size_t n) { return __builtin_memcpy(to, from, n); }
MR__SHARED void *memmove(void *to, const void *from, size_t n) { return __builtin_memmove(to, from, n); }
MR__SHARED void *memset(void *to, int byte, size_t n) { return __builtin_memset(to, byte, n); }

MR__SHARED int memcmp(const void *a, const void *b, size_t n) {
  for (const unsigned char *p = a, *q = b; n > 0; n--, p++, q++)
    if (*p != *q) return *p - *q;
  return 0;
}

MR__SHARED size_t strlen(const char *s) {
  size_t n = 0;
  while (s[n]) n++;
  return n;
}

MR__SHARED int strcmp(const char *a, const char *b) {
  while (*a && *a == *b) a++, b++;
  return (unsigned char)*a - (unsigned char)*b;
}

// 128-bit multiplication, which __builtin_mul_overflow and some optimized loops need.
MR__SHARED unsigned __int128 __multi3(unsigned __int128 a, unsigned __int128 b) {
  uint64_t x = (uint64_t)a, y = (uint64_t)b;
  uint64_t x0 = (uint32_t)x, x1 = x >> 32, y0 = (uint32_t)y, y1 = y >> 32;
  uint64_t middle = x1 * y0 + (x0 * y0 >> 32), other = x0 * y1 + (uint32_t)middle;
  uint64_t high = x1 * y1 + (middle >> 32) + (other >> 32) + (uint64_t)(a >> 64) * y + x * (uint64_t)(b >> 64);
  return (unsigned __int128)high << 64 | x * y;
}

// mr_mul_overflows sets *product to a * b, and reports whether that overflowed.
MR__HOT bool mr_mul_overflows(int64_t a, int64_t b, int64_t *product) {
  if (MR__UNLIKELY(a != (int32_t)a || b != (int32_t)b)) {
    int64_t wide;
    bool overflows = __builtin_mul_overflow(a, b, &wide);
    *product = wide;
    return overflows;
  }
  *product = a * b;
  return false;
}

MR__WASI("fd_write") int mr__fd_write(int fd, const void *buffers, size_t count, size_t *written);
MR__WASI("clock_time_get") int mr__clock_time_get(int clock, uint64_t precision, uint64_t *nanos);
MR__WASI("random_get") int mr__random_get(void *to, size_t n);

MR__FN void mr__write_line(const char *prefix, const char *text, size_t n) {
  struct {
    const char *data;
    size_t len;
  } parts[] = {{prefix, strlen(prefix)}, {text, n}, {"\n", 1}};
  mr__fd_write(2, parts, 3, &n);
}

MR__COLD _Noreturn void mr__die(const char *why) {
  mr__write_line("panic: ", why, strlen(why));
  __builtin_trap();
}

// mr_random returns 64 random bits. It needs the capability "random"; without that the job stops.
MR__FN uint64_t mr_random(void) {
  uint64_t bits = 0;
  mr__random_get(&bits, sizeof bits);
  return bits;
}

// MR__SLACK bytes can be read after anything in memory, so that text is handled by the word.
enum { MR__SLACK = 32, MR__PAGE = 65536 };

extern char __heap_base;

// The arena is one run of memory. What lies below `kept` outlives a batch.
MR__SHARED struct {
  uintptr_t kept, top;
  uint64_t end;
} mr__arena;

// mr__take is mr_alloc without the zeroing.
MR__FN void *mr__take(uint64_t size) {
  uint64_t start = ((mr__arena.top ? mr__arena.top : (uintptr_t)&__heap_base) + 15ull) & ~15ull;
  uint64_t end = start + size + MR__SLACK;
  if (MR__UNLIKELY(end > mr__arena.end)) {
    uint64_t have = __builtin_wasm_memory_size(0), want = (end + MR__PAGE - 1) / MR__PAGE;
    if (end > UINT32_MAX || (want > have && __builtin_wasm_memory_grow(0, want - have) == SIZE_MAX))
      mr__die("out of memory");
    mr__arena.end = want * MR__PAGE;
  }
  mr__arena.top = (uintptr_t)(start + size);
  return (void *)(uintptr_t)start;
}

// mr_alloc returns zeroed memory, which is never freed by hand. What a schema function
// takes lasts for good, and what a row function takes lasts until the end of the batch.
MR__FN void *mr_alloc(size_t size) { return __builtin_memset(mr__take(size), 0, size); }

// mr__move returns `size` bytes that start with the first `used` at `old`.
MR__FN void *mr__move(const void *old, size_t used, uint64_t size) {
  return __builtin_memcpy(mr__take(size), old, used);
}

// mr__room returns an array that only grows by this function, with room for one more item.
MR__FN void *mr__room(void *items, size_t count, size_t item_size) {
  bool full = (count & (count - 1)) == 0;
  return full ? mr__move(items, count * item_size, (count ? 2ull * count : 1) * item_size) : items;
}

#define MR__APPEND(items, count, ...) \
  ((items) = mr__room(items, count, sizeof *(items)), (items)[count] = (__VA_ARGS__), (count)++)

#endif
