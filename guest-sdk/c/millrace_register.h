// Part of millrace.h: the module's exports, and the two calls that plan a job.
#ifndef MILLRACE_REGISTER_H
#define MILLRACE_REGISTER_H

#include "millrace_batch.h"
#include "millrace_msgpack.h"

// MR_REGISTER makes transforms available to the host. Use it once in a module, outside any
// function, with the initializer of an mr_transform for each.
#define MR_REGISTER(...)                                                                                     \
  static const mr_transform mr__transforms[] = {__VA_ARGS__, {0}};                                           \
  static mr_table mr__table;                                                                                 \
  MR__EXPORT(millrace_abi_v1, void)(void) {}                                                                 \
  MR__EXPORT(millrace_alloc, void *)(size_t size) { return mr__arena.top = mr__arena.kept, mr__take(size); } \
  MR__EXPORT(describe, uint64_t)(const uint8_t *request, MR__LENGTH) {                                       \
    return mr__answer(mr__transforms, mr__decode(&request), NULL);                                           \
  }                                                                                                          \
  MR__EXPORT(transform_catalog_table, uint64_t)(const uint8_t *request, MR__LENGTH) {                        \
    return mr__answer(mr__transforms, mr__decode(&request), &mr__table);                                     \
  }                                                                                                          \
  MR__EXPORT(map_rows, uint64_t)(const mr__header *batch, MR__LENGTH) {                                      \
    return mr__result(mr__map_rows(&mr__table, batch), sizeof *batch);                                       \
  }

#define MR__EXPORT(name, result) __attribute__((export_name(#name))) result mr__export_##name
#define MR__LENGTH __attribute__((unused)) size_t length

MR__HOT uint64_t mr__result(const void *reply, size_t length) { return (uint64_t)(uintptr_t)reply << 32 | length; }

MR__FN mr_value mr__name_list(const char *const *names) {
  mr_value list = MR_NULL;
  while (names && *names) mr_push(&list, *names++);
  return list;
}

// mr__default_value leaves as text what it cannot read, for the host to convert or refuse.
MR__FN mr_value mr__default_value(const mr_option *o) {
  mr_str text = mr_text(o->default_value), item, key;
  int64_t n;
  if (!o->default_value) return MR_NULL;
  if (o->type == MR_INT_OPTION && mr_parse_int(text, &n)) return mr_value_of(n);
  if (o->type == MR_FLOAT_OPTION && !mr_dec_parse(text).error) return mr_value_of(mr_dec_float(mr_dec_parse(text)));
  if (o->type == MR_BOOL_OPTION && (mr_equal(text, "true") || mr_equal(text, "false")))
    return mr_value_of(mr_equal(text, "true"));
  if (o->type != MR_LIST_OPTION && o->type != MR_MAP_OPTION) return mr_value_of(text);
  mr_value all = o->type == MR_LIST_OPTION ? MR_EMPTY_LIST : MR_EMPTY_MAP;
  while (mr_split(&text, ",", &item)) {
    if (!mr_trim(item).len) continue;
    if (o->type == MR_LIST_OPTION) mr_push(&all, mr_trim(item));
    else if (mr_cut(item, "=", &key, &item)) mr_put(&all, mr_trim(key), mr_trim(item));
    else return mr_value_of(o->default_value);
  }
  return all;
}

MR__FN mr_value mr__describe(const mr_transform *transform, mr_value all_names) {
  mr_value options = MR_NULL;
  for (const mr_option *o = transform->options; o && o->name; o++)
    mr_push(&options, mr_map("name", o->name, "type", mr__option_types[o->type], "help", o->help, "default",
                             mr__default_value(o), "required", o->required, "secret", o->secret, "choices",
                             mr__name_list(o->choices), "aliases", mr__name_list(o->aliases)));
  return mr_map("name", transform->name, "version", transform->version, "help", transform->help, "options", options,
                "types", mr__name_list(transform->types), "capabilities", mr__name_list(transform->needs), "transforms",
                mr_len(all_names) > 1 ? all_names : MR_NULL);
}

MR__FN void mr__open_table(mr_table *t, const mr_transform *transform, mr_value request) {
  mr_value input = mr_field(request, "table");
  mr_type row = mr__read_columns(mr_field(input, "columns"));
  *t = (mr_table){
      .columns = row.fields,
      .column_count = row.field_count,
      .changelog = mr_as_string(mr_field(request, "changelog")),
      .time_zone = mr_as_string(mr_field(request, "time_zone")),
      .lenient = mr_as_bool(mr_field(request, "lenient")),
      .input = input,
      .transform_ = transform,
      .request_ = request,
      .inputs_ = mr_alloc(row.field_count * sizeof *t->inputs_),
  };
  for (size_t i = 0; i < t->column_count; i++)
    MR__APPEND(t->produced_, t->produced_count_, (mr__produced){.name = t->columns[i].name, .from = i});
}

// mr__table_reply checks what the schema function declared, and completes the reply.
MR__FN mr_value mr__table_reply(mr_table *t) {
  mr_value columns = MR_EMPTY_LIST, reads = MR_NULL;
  if (mr_as_bool(mr_field(t->reply_, "drop_table"))) return t->reply_;
  for (const mr__produced *c = t->produced_; c < t->produced_ + t->produced_count_; c++) {
    mr_value column = c->attributes;
    mr_put(&column, "name", c->name);
    if (c->computed) mr_put(&column, "type", mr__type_tree(c->computed->type));
    else mr_put(&column, "from", c->from);
    mr_push(&columns, column);
    if (c->computed && !t->each_row_)
      mr__refuse(t, mr_join("column \"", c->name, "\" is computed, but the schema function did not call mr_each_row"));
  }
  mr_put(&t->output, "columns", columns);
  mr_put(&t->reply_, "table", t->output);
  if (!t->each_row_) {
    if (t->drops_ || t->multiplies_ || t->kinds_ || t->side_count_ || t->before_batch_)
      mr_refuse(t, "the schema function declared work on rows, but did not call mr_each_row");
    return t->reply_;
  }
  for (size_t i = 0; i < t->column_count; i++)
    if (t->inputs_[i]) mr_push(&reads, i);
  mr_put(&t->reply_, "reads", reads);
  mr_put(&t->reply_, "drops", t->drops_);
  mr_put(&t->reply_, "multiplies", t->multiplies_);
  mr_put(&t->reply_, "kinds", t->kinds_);
  if (t->event_time_) mr_put(&t->reply_, "metadata", mr_list("event_time"));
  return t->reply_;
}

MR__FN mr_value mr__plan(mr_table *t, const mr_transform *transform, mr_value request) {
  mr__open_table(t, transform, request);
  if (transform->schema) transform->schema(t);
  else mr_refuse(t, "transform \"%s\" has no .schema", transform->name);
  mr_value reply = mr__table_reply(t);
  mr__arena.kept = mr__arena.top;
  return t->error_.len ? mr_map("error", t->error_) : reply;
}

// mr__answer answers transform_catalog_table if it is given a table, and otherwise describe.
MR__FN uint64_t mr__answer(const mr_transform *transforms, mr_value request, mr_table *t) {
  mr_str wanted = mr_as_string(mr_field(request, "transform"));
  const mr_transform *chosen = NULL;
  mr_value names = MR_NULL, reply;
  mr_builder known = {0}, out = {0};
  for (const mr_transform *each = transforms; each->name; each++) {
    mr_push(&names, each->name);
    mr_append(&known, each == transforms ? "" : ", ", each->name);
    if (!chosen && (!wanted.len || !transforms[1].name || mr_equal(wanted, each->name))) chosen = each;
  }
  if (chosen) reply = t ? mr__plan(t, chosen, request) : mr__describe(chosen, names);
  else if (!transforms->name) reply = mr_map("error", "the transform in MR_REGISTER has no .name");
  else reply = mr_map("error", mr_join("unknown transform \"", wanted, "\"; the module has ", known.text));
  mr__encode(&out, reply);
  return mr__result(out.text.data, out.text.len);
}

#endif
