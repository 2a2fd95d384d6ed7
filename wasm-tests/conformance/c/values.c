#include "transforms.h"

// PASS defines name_in, name_out, and name_row, which copies from the one to the other.
#define PASS(name, in_type, out_type)                                           \
  static in_type name##_in;                                                     \
  static out_type name##_out;                                                   \
  static mr_verdict name##_row(mr_row *r) {                                     \
    if (!mr_is_null(r, name##_in)) mr_set(r, name##_out, mr_get(r, name##_in)); \
    return MR_KEEP;                                                             \
  }

PASS(boolean, mr_bool_in, mr_bool_out)
PASS(bigint, mr_int_in, mr_int_out)
PASS(any_int, mr_int_in, mr_value_out)
PASS(wide_float, mr_float_in, mr_float_out)
PASS(any_float, mr_float_in, mr_value_out)
PASS(decimal, mr_decimal_in, mr_decimal_out)
PASS(text, mr_string_in, mr_string_out)
PASS(plain_time, mr_time_in, mr_time_out)
PASS(any_time, mr_time_in, mr_value_out)

#define USE(name, reader, writer) (name##_in = reader(t, "v"), name##_out = writer, mr_each_row(t, name##_row))

void convert(mr_table *t) {
  mr_str read = mr_option_string(t, "read"), type = mr_option_string(t, "type");
  mr_type to = mr_parse_type(t, type);
  if (mr_equal(read, "bool")) USE(boolean, mr_read_bool, mr_add_bool(t, "out"));
  else if (mr_equal(read, "int") && to.kind == MR_BIGINT) USE(bigint, mr_read_int, mr_add_int(t, "out"));
  else if (mr_equal(read, "int")) USE(any_int, mr_read_int, mr_add(t, "out", type));
  else if (mr_equal(read, "float") && to.kind == MR_DOUBLE) USE(wide_float, mr_read_float, mr_add_float(t, "out"));
  else if (mr_equal(read, "float")) USE(any_float, mr_read_float, mr_add(t, "out", type));
  else if (mr_equal(read, "decimal")) USE(decimal, mr_read_decimal, mr_add_decimal(t, "out", to.precision, to.scale));
  else if (mr_equal(read, "string")) USE(text, mr_read_string, mr_add_string(t, "out"));
  else if (mr_equal(read, "bytes")) USE(text, mr_read_bytes, mr_add_bytes(t, "out"));
  else if (mr_equal(read, "time") && to.precision < 0) USE(plain_time, mr_read_time, mr_add_time(t, "out", to.kind));
  else if (mr_equal(read, "time")) USE(any_time, mr_read_time, mr_add(t, "out", to));
  else mr_refuse(t, "there is no accessor \"%.*s\"", MR_FMT(read));
}

static struct {
  mr_value_in in;
  mr_value_out out;
} *columns;
static size_t column_count;

static mr_verdict echo_row(mr_row *r) {
  for (size_t i = 0; i < column_count; i++) mr_set(r, columns[i].out, mr_get(r, columns[i].in));
  return MR_KEEP;
}

void echo(mr_table *t) {
  column_count = t->column_count;
  columns = mr_alloc(column_count * sizeof *columns);
  for (size_t i = 0; i < column_count; i++) {
    columns[i].in = mr_read_value(t, t->columns[i].name);
    columns[i].out = mr_add(t, t->columns[i].name, t->columns[i].type);
  }
  mr_each_row(t, echo_row);
}

static mr_value_in home;
static mr_value_out next_door, by_street;

static mr_value along(mr_value address, int step) {
  mr_value number = mr_field(address, "number");
  if (number.tag != MR_IS_NULL) mr_put(&address, "number", mr_as_int(number) + step);
  return address;
}

static mr_verdict neighbours_row(mr_row *r) {
  if (mr_is_null(r, home)) return MR_KEEP;
  mr_value address = mr_get(r, home);
  mr_set(r, next_door, mr_list(along(address, -2), along(address, 2)));
  mr_set(r, by_street, mr_map(mr_field(address, "street"), mr_field(address, "number")));
  return MR_KEEP;
}

void neighbours(mr_table *t) {
  home = mr_read_value(t, "home");
  next_door = mr_add(t, "next_door", "ARRAY<ADDRESS>");
  by_street = mr_add(t, "by_street", "MAP<STRING,INT>");
  mr_each_row(t, neighbours_row);
}
