// Part of millrace.h: control messages, to values and back.
#ifndef MILLRACE_MSGPACK_H
#define MILLRACE_MSGPACK_H

#include "millrace_value.h"

MR__FN uint64_t mr__big_endian(const uint8_t **p, int width) {
  uint64_t n = 0;
  while (width--) n = n << 8 | *(*p)++;
  return n;
}

MR__FN mr_value mr__decode(const uint8_t **p);

MR__FN mr_value mr__decode_items(const uint8_t **p, mr_tag tag, uint64_t count) {
  mr_value v = {tag, .items_ = mr__take(count * sizeof v), .count_ = (size_t)count};
  for (size_t i = 0; i < count; i++) v.items_[i] = mr__decode(p);
  return v;
}

MR__FN mr_value mr__decode_text(const uint8_t **p, uint64_t len) {
  mr_str s = {(const char *)*p, (size_t)len};
  *p += len;
  return mr_value_of(s);
}

// mr__decode trusts the message, which is the host's. Strings point into it.
MR__FN mr_value mr__decode(const uint8_t **p) {
  int tag = *(*p)++, width = 1 << (tag & 3);
  if (tag < 0x80 || tag >= 0xe0) return mr_value_of((int8_t)tag);
  if (tag < 0x90) return mr__decode_items(p, MR_IS_MAP, 2 * (tag & 15));
  if (tag < 0xa0) return mr__decode_items(p, MR_IS_LIST, tag & 15);
  if (tag < 0xc0) return mr__decode_text(p, tag & 31);
  if (tag == 0xc0) return MR_NULL;
  if (tag <= 0xc3) return mr_value_of((bool)(tag & 1));
  if (tag <= 0xc6) return mr__decode_text(p, mr__big_endian(p, width));
  if (tag >= 0xde) return mr__decode_items(p, MR_IS_MAP, 2 * mr__big_endian(p, 2 << (tag & 1)));
  if (tag >= 0xdc) return mr__decode_items(p, MR_IS_LIST, mr__big_endian(p, 2 << (tag & 1)));
  if (tag >= 0xd9) return mr__decode_text(p, mr__big_endian(p, width / 2));
  union {
    uint64_t bits;
    float single;
    double number;
  } n = {mr__big_endian(p, width)};
  if (tag <= 0xcb) return mr_value_of(tag == 0xca ? n.single : n.number);
  int spare_bits = tag >= 0xd0 ? 64 - 8 * width : 0;
  return mr_value_of((int64_t)(n.bits << spare_bits) >> spare_bits);
}

MR__FN void mr__encode_head(mr_builder *b, uint8_t tag, uint64_t n, size_t width) {
  char head[9] = {(char)tag};
  for (size_t i = width; i > 0; i--, n >>= 8) head[i] = (char)n;
  mr_append(b, ((mr_str){head, width + 1}));
}

MR__FN void mr__encode(mr_builder *b, mr_value v) {
  switch (v.tag) {
  case MR_IS_NULL: mr__encode_head(b, 0xc0, 0, 0); break;
  case MR_IS_BOOL: mr__encode_head(b, v.int_ ? 0xc3 : 0xc2, 0, 0); break;
  case MR_IS_INT:
  case MR_IS_FLOAT: mr__encode_head(b, v.tag == MR_IS_INT ? 0xd3 : 0xcb, (uint64_t)v.int_, 8); break;
  case MR_IS_STRING:
    mr__encode_head(b, 0xdb, v.str_.len, 4);
    mr_append(b, v.str_);
    break;
  case MR_IS_LIST:
  case MR_IS_MAP:
    mr__encode_head(b, v.tag == MR_IS_LIST ? 0xdd : 0xdf, mr_len(v), 4);
    for (size_t i = 0; i < v.count_; i++) mr__encode(b, v.items_[i]);
    break;
  default: mr_panic("a table's attributes cannot hold %s", mr__tag_name(v.tag));
  }
}

#endif
