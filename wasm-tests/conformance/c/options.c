#include "transforms.h"

static mr_str spell(mr_value tree);

static mr_str spell_each(mr_value all) {
  mr_builder b = {0};
  for (size_t i = 0; i < mr_len(all); i++) {
    if (all.tag == MR_IS_MAP) mr_append(&b, mr_as_string(mr_key(all, i)), "=");
    mr_append(&b, spell(mr_item(all, i)), ";");
  }
  return b.text;
}

static mr_str spell(mr_value tree) {
  switch (tree.tag) {
  case MR_IS_NULL: return mr_text("null");
  case MR_IS_BOOL: return mr_text(mr_as_bool(tree) ? "true" : "false");
  case MR_IS_INT: return mr_format("%lld", mr_as_int(tree));
  case MR_IS_FLOAT: return mr_text("float");
  case MR_IS_LIST: return mr_join("[", spell_each(tree), "]");
  case MR_IS_MAP: return mr_join("{", spell_each(tree), "}");
  default: return mr_as_string(tree);
  }
}

static struct {
  mr_value_out column;
  mr_value value;
} shown[9];
static size_t shown_count;

static void show(mr_table *t, const char *name, const char *type, mr_value value) {
  shown[shown_count].column = mr_add(t, name, type);
  shown[shown_count++].value = mr_option_is_set(t, name) ? value : MR_NULL;
}

static mr_verdict options_row(mr_row *r) {
  for (size_t i = 0; i < shown_count; i++) mr_set(r, shown[i].column, shown[i].value);
  return MR_KEEP;
}

void options(mr_table *t) {
  mr_str token = mr_option_string(t, "token");
  if (mr_option_int(t, "count") < 0) mr_refuse(t, "count is negative; the token is %.*s", MR_FMT(token));
  show(t, "text", "STRING", mr_value_of(mr_option_string(t, "text")));
  show(t, "count", "BIGINT", mr_value_of(mr_option_int(t, "count")));
  show(t, "ratio", "DOUBLE", mr_value_of(mr_option_float(t, "ratio")));
  show(t, "flag", "BOOLEAN", mr_value_of(mr_option_bool(t, "flag")));
  show(t, "mode", "STRING", mr_option_value(t, "mode"));
  show(t, "names", "STRING", mr_value_of(spell_each(mr_option_value(t, "names"))));
  show(t, "pairs", "STRING", mr_value_of(spell_each(mr_option_value(t, "pairs"))));
  show(t, "tree", "STRING", mr_value_of(spell(mr_option_value(t, "tree"))));
  show(t, "token", "BIGINT", mr_value_of(token.len));
  mr_each_row(t, options_row);
}

void reshape(mr_table *t) {
  mr_value copies = mr_option_value(t, "copy"), renames = mr_option_value(t, "rename");
  for (size_t i = 0; i < mr_len(copies); i++)
    mr_copy(t, mr_as_string(mr_key(copies, i)), mr_as_string(mr_item(copies, i)));
  for (size_t i = 0; i < mr_len(renames); i++)
    mr_rename(t, mr_as_string(mr_key(renames, i)), mr_as_string(mr_item(renames, i)));
  mr_remove(t, mr_option_value(t, "remove"));
  if (mr_option_is_set(t, "select")) mr_select(t, mr_option_value(t, "select"));
  if (mr_option_is_set(t, "key")) mr_set_key(t, mr_option_value(t, "key"));
  if (mr_option_bool(t, "drop_table")) mr_drop_table(t);
}
