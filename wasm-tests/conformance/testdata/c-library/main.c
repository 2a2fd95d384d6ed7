// Runs the C SDK's helper that a row names, and gives the result as text.
#include "millrace.h"

static mr_string_in op, a, b;
static mr_int_in n, never_assigned;
static mr_float_in x;
static mr_string_out out;
static mr_table *table;
static mr_value planned;

static mr_str decimal(mr_dec d) { return d.error ? mr_text("error") : mr_dec_text(d); }

static mr_str calendar(int64_t seconds) {
  mr_civil c = mr_civil_of((mr_time){seconds, 0});
  return mr_format("%04d-%02d-%02d %02d:%02d:%02d %d %lld", c.year, c.month, c.day, c.hour, c.minute, c.second,
                   c.weekday, mr_time_of(c).seconds);
}

static mr_str cut(mr_str s, mr_str separator) {
  mr_str before, after;
  bool found = mr_cut(s, separator, &before, &after);
  return mr_join(before, "|", after, found ? "|true" : "|false");
}

// Three copies of one list grow apart, and the schema function's stays as it was.
static mr_str copies(int64_t count) {
  mr_value first = planned;
  for (int64_t i = 0; i < count; i++) mr_push(&first, i);
  mr_value second = first;
  mr_push(&first, "first");
  mr_push(&second, "second");
  return mr_join(mr_as_string(mr_item(first, count + 1)), mr_as_string(mr_item(second, count + 1)),
                 mr_format("%zu", mr_len(planned)));
}

static mr_str run(mr_row *r, mr_str op, mr_str a, mr_str b, int64_t n, double x) {
  int64_t result;
  if (mr_equal(op, "add")) return decimal(mr_dec_add(mr_dec_parse(a), mr_dec_parse(b)));
  if (mr_equal(op, "sub")) return decimal(mr_dec_sub(mr_dec_parse(a), mr_dec_parse(b)));
  if (mr_equal(op, "mul")) return decimal(mr_dec_mul(mr_dec_parse(a), mr_dec_parse(b), n));
  if (mr_equal(op, "div")) return decimal(mr_dec_div(mr_dec_parse(a), mr_dec_parse(b), n));
  if (mr_equal(op, "round")) return decimal(mr_dec_round(mr_dec_parse(a), n));
  if (mr_equal(op, "order")) return mr_format("%d", mr_dec_compare(mr_dec_parse(a), mr_dec_parse(b)));
  if (mr_equal(op, "nearest")) return mr_format("%.17e", mr_dec_float(mr_dec_parse(a)));
  if (mr_equal(op, "float")) return mr_format(mr_c_string(a), x);
  if (mr_equal(op, "long")) return mr_format(mr_c_string(a), n);
  if (mr_equal(op, "int")) return mr_format(mr_c_string(a), (int)n);
  if (mr_equal(op, "parse")) return mr_parse_int(a, &result) ? mr_format("%lld", result) : mr_text("error");
  if (mr_equal(op, "times"))
    return !mr_parse_int(a, &result) || mr_mul_overflows(result, n, &result) ? mr_text("error")
                                                                             : mr_format("%lld", result);
  if (mr_equal(op, "calendar")) return calendar(n);
  if (mr_equal(op, "cut")) return cut(a, b);
  if (mr_equal(op, "replace")) return mr_replace(a, b, "<>");
  if (mr_equal(op, "chars"))
    return mr_join(mr_upper(mr_trim(mr_first_chars(a, n))), mr_format("%zu", mr_char_count(a)));
  if (mr_equal(op, "match"))
    return mr_format("%d %d %d %d", mr_equal(a, b), mr_starts_with(a, b), mr_ends_with(a, b), mr_compare(a, b) < 0);
  if (mr_equal(op, "type")) return mr_type_text(mr_parse_type(table, a));
  if (mr_equal(op, "copies")) return copies(n);
  if (mr_equal(op, "wrong type")) mr_as_int(mr_value_of(a));
  if (mr_equal(op, "wrong index")) mr_item(planned, 1);
  if (mr_equal(op, "no handle")) mr_get(r, never_assigned);
  if (mr_equal(op, "emit")) mr_emit(r);
  if (mr_equal(op, "kind")) mr_get_kind(r);
  return a;
}

static mr_verdict row(mr_row *r) {
  mr_set(r, out, run(r, mr_get(r, op), mr_get(r, a), mr_get(r, b), mr_get(r, n), mr_get(r, x)));
  return mr_equal(mr_get(r, op), "drop") ? MR_DROP : MR_KEEP;
}

static void schema(mr_table *t) {
  table = t;
  op = mr_read_string(t, "op"), a = mr_read_string(t, "a"), b = mr_read_string(t, "b");
  n = mr_read_int(t, "n"), x = mr_read_float(t, "x");
  out = mr_add_string(t, "out");
  mr_push(&planned, "planned");
  mr_set_attribute(t, "out", "not_null", true);
  mr_set_attribute(t, "op", "comment", "what to run");
  mr_put(&t->output, "comment", "results");
  mr_warn(t, "%zu columns", t->column_count);
  mr_side_table(t, "side", "n BIGINT");
  mr_each_row(t, row);
}

MR_REGISTER({.name = "library", .schema = schema})
