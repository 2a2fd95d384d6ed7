// The conformance guest of ../README.md, on the C SDK.
#include "transforms.h"

static mr_int_in n;
static mr_int_out doubled;

static mr_verdict double_row(mr_row *r) {
  if (mr_get(r, n) < 0) return MR_DROP;
  if (mr_get(r, n) > INT64_MAX / 2) return mr_fail(r, "too big to double");
  if (!mr_is_null(r, n)) mr_set(r, doubled, 2 * mr_get(r, n));
  return MR_KEEP;
}

static void double_schema(mr_table *t) {
  n = mr_read_int(t, mr_option_string(t, "column"));
  doubled = mr_add_int(t, "doubled");
  mr_drops_rows(t);
  mr_each_row(t, double_row);
}

static mr_string_in s;
static mr_string_out before;
static mr_int_out after;

static mr_verdict obey_row(mr_row *r) {
  if (mr_is_null(r, s)) return MR_KEEP;
  mr_str order = mr_get(r, s);
  mr_set(r, before, order);
  if (mr_equal(order, "drop")) return MR_DROP;
  if (mr_equal(order, "fail")) return mr_fail(r, "told to %.*s", MR_FMT(order));
  if (mr_equal(order, "trap")) mr_panic("told to trap");
  if (mr_equal(order, "log")) mr_log("told to %s", "log");
  if (mr_equal(order, "twice")) mr_set(r, before, "second");
  if (mr_equal(order, "unset")) mr_set_null(r, before);
  mr_set(r, after, order.len);
  return MR_KEEP;
}

static void obey(mr_table *t) {
  s = mr_read_string(t, "s");
  before = mr_add_string(t, "before");
  after = mr_add_int(t, "after");
  mr_drops_rows(t);
  mr_each_row(t, obey_row);
}

static mr_string_out word;
static mr_int_out place;

static mr_verdict words_row(mr_row *r) {
  int i = 0;
  for (mr_str rest = mr_get(r, s), piece; mr_split(&rest, " ", &piece); i++) {
    if (!piece.len) continue;
    if (mr_equal(piece, "fail")) return mr_fail(r, "told to fail");
    if (mr_equal(piece, "drop")) return MR_DROP;
    mr_set(r, word, piece);
    if (i % 2 == 0) mr_set(r, place, i);
    mr_emit(r);
  }
  return MR_KEEP;
}

static void words(mr_table *t) {
  s = mr_read_string(t, "s");
  word = mr_add_string(t, "word");
  place = mr_add_int(t, "place");
  mr_multiplies_rows(t);
  mr_each_row(t, words_row);
}

static mr_side seen;

static mr_verdict audit_row(mr_row *r) {
  mr_str order = mr_get(r, s);
  for (int copy = 1; copy <= 2; copy++) mr_emit_to(r, seen, mr_is_null(r, s) ? MR_NULL : mr_value_of(order), copy);
  if (mr_equal(order, "fail")) return mr_fail(r, "told to fail");
  return mr_equal(order, "drop") ? MR_DROP : MR_KEEP;
}

static void audit(mr_table *t) {
  s = mr_read_string(t, "s");
  seen = mr_side_table(t, "seen", "s STRING, copy BIGINT");
  mr_drops_rows(t);
  mr_each_row(t, audit_row);
}

static mr_int_in event_time;
static mr_string_out was;
static mr_int_out at;

static mr_verdict kinds_row(mr_row *r) {
  static const char *const names[] = {"+I", "-U", "+U", "-D"};
  mr_set(r, was, names[mr_get_kind(r)]);
  if (!mr_is_null(r, event_time)) mr_set(r, at, mr_get(r, event_time));
  if (mr_get_kind(r) == MR_INSERT) mr_set_kind(r, MR_DELETE);
  if (mr_get_kind(r) == MR_DELETE) mr_set_kind(r, MR_INSERT);
  return MR_KEEP;
}

static void kinds(mr_table *t) {
  event_time = mr_read_event_time(t);
  was = mr_add_string(t, "was");
  at = mr_add_int(t, "at");
  mr_works_on_kinds(t, "raw");
  mr_each_row(t, kinds_row);
}

static const mr_table *table;
static mr_string_out changelog, zone;

static mr_verdict context_row(mr_row *r) {
  mr_set(r, changelog, table->changelog);
  mr_set(r, zone, table->time_zone);
  return MR_KEEP;
}

static void context(mr_table *t) {
  table = t;
  changelog = mr_add_string(t, "changelog");
  zone = mr_add_string(t, "zone");
  if (mr_option_bool(t, "clock")) mr_needs(t, "clock");
  mr_each_row(t, context_row);
}

MR_REGISTER(
    {.name = "double", .schema = double_schema, .options = MR_OPTIONS({.name = "column", .default_value = "n"})},
    {.name = "options", .schema = options, .version = "1.2.3", .help = "Shows its options.",
     .options = MR_OPTIONS(
         {.name = "text", .help = "Any text", .required = true, .aliases = MR_NAMES("label")},
         {.name = "count", .type = MR_INT_OPTION, .default_value = "3"},
         {.name = "ratio", .type = MR_FLOAT_OPTION, .default_value = "0.5"},
         {.name = "flag", .type = MR_BOOL_OPTION, .default_value = "true"},
         {.name = "mode", .choices = MR_NAMES("fast", "Safe"), .default_value = "fast"},
         {.name = "names", .type = MR_LIST_OPTION, .default_value = "a, b"},
         {.name = "pairs", .type = MR_MAP_OPTION},
         {.name = "tree", .type = MR_ANY_OPTION},
         {.name = "token", .secret = true})},
    {.name = "convert", .schema = convert,
     .options = MR_OPTIONS({.name = "read", .required = true}, {.name = "type", .required = true})},
    {.name = "echo", .schema = echo},
    {.name = "neighbours", .schema = neighbours, .types = MR_NAMES("ADDRESS")},
    {.name = "reshape", .schema = reshape,
     .options = MR_OPTIONS(
         {.name = "copy", .type = MR_MAP_OPTION},
         {.name = "rename", .type = MR_MAP_OPTION},
         {.name = "remove", .type = MR_LIST_OPTION},
         {.name = "select", .type = MR_LIST_OPTION},
         {.name = "key", .type = MR_LIST_OPTION},
         {.name = "drop_table", .type = MR_BOOL_OPTION})},
    {.name = "obey", .schema = obey},
    {.name = "words", .schema = words},
    {.name = "audit", .schema = audit},
    {.name = "kinds", .schema = kinds},
    {.name = "context", .schema = context, .needs = MR_NAMES("random"),
     .options = MR_OPTIONS({.name = "clock", .type = MR_BOOL_OPTION})})
