// Orders drops cancelled orders, masks the email, splits the name and adds the total.
#include "millrace.h"

static mr_string_in status, email, name;
static mr_int_in qty, price;
static mr_string_out masked, first, last;
static mr_int_out total;

static mr_verdict row(mr_row *r) {
  if (mr_equal(mr_get(r, status), "cancelled")) return MR_DROP;
  if (!mr_is_null(r, email)) {
    mr_str address = mr_get(r, email), domain = {0};
    ptrdiff_t at = mr_find(address, "@");
    if (at >= 0) domain = mr_slice(address, at, address.len);
    mr_concat(r, masked, mr_first_chars(address, 1), "***", domain);
  }
  if (!mr_is_null(r, name)) {
    mr_str given, family;
    mr_cut(mr_get(r, name), " ", &given, &family);
    mr_set(r, first, given);
    mr_set(r, last, family);
  }
  if (!mr_is_null(r, qty) && !mr_is_null(r, price)) {
    int64_t cents;
    if (mr_mul_overflows(mr_get(r, qty), mr_get(r, price), &cents))
      return mr_fail(r, "qty * price_cents overflows BIGINT");
    mr_set(r, total, cents);
  }
  return MR_KEEP;
}

static void schema(mr_table *t) {
  status = mr_read_string(t, "status");
  email = mr_read_string(t, "email");
  name = mr_read_string(t, "name");
  qty = mr_read_int(t, "qty");
  price = mr_read_int(t, "price_cents");
  masked = mr_add_string(t, "email");
  first = mr_add_string(t, "first");
  last = mr_add_string(t, "last");
  total = mr_add_int(t, "total_cents");
  mr_drops_rows(t);
  mr_each_row(t, row);
}

MR_REGISTER({
    .name = "orders",
    .version = "1.0.0",
    .help = "Drops cancelled orders, masks the email, splits the name and adds the total.",
    .schema = schema,
})
