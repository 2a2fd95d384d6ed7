// Part of millrace.h: transforms, their options, and the table that a schema function works on.
// Nothing returns an error: the first one, such as an unknown column, refuses the job when the
// schema function returns.
#ifndef MILLRACE_TABLE_H
#define MILLRACE_TABLE_H

#include "millrace_vector.h"

typedef struct mr_table mr_table;
typedef struct mr_row mr_row;

// What a row function returns. MR_FAILED comes from mr_fail.
typedef enum { MR_KEEP, MR_DROP, MR_FAILED } mr_verdict;

typedef enum {
  MR_STRING_OPTION,
  MR_INT_OPTION,
  MR_FLOAT_OPTION,
  MR_BOOL_OPTION,
  MR_LIST_OPTION, // of strings
  MR_MAP_OPTION,  // of strings to strings, in the order written
  MR_ANY_OPTION,
} mr_option_type;

// The host checks a job's options against these, and `millrace inspect` shows them.
typedef struct {
  const char *name, *help;
  mr_option_type type;
  const char *default_value; // as text: "3", "true", a list "a, b", a map "a=1, b=2"
  bool required;
  bool secret;                // keeps the value out of plans, errors and logs
  const char *const *choices; // MR_NAMES: the strings allowed, which a job may give in any letter case
  const char *const *aliases; // MR_NAMES: other names for it
} mr_option;

#define MR_OPTIONS(...) ((const mr_option[]){__VA_ARGS__, {0}})
#define MR_NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef struct {
  const char *name, *version, *help;
  const mr_option *options; // MR_OPTIONS
  const char *const *types; // MR_NAMES: the type aliases that it uses
  const char *const *needs; // MR_NAMES: "clock", "random"
  void (*schema)(mr_table *t);
} mr_transform;

// An mr__produced is a column of the produced table: computed, or else input column `from`.
typedef struct {
  mr_str name;
  size_t from;
  mr__vector *computed;
  mr_value attributes;
} mr__produced;

// An mr_side is a further, append-only table that a transform writes to.
typedef struct mr__side {
  mr__vector *rows_; // a STRUCT of its columns
  uint32_t *sources_;
} *mr_side;

struct mr_table {
  const mr_column *columns; // the input's
  size_t column_count;
  mr_str changelog; // the input's mode: append, upsert, retract or raw
  mr_str time_zone; // the job's, as an IANA name or as +hh:mm
  bool lenient;     // the job wants a warning, not an error, for an unknown key inside an option
  // Both tables, with the keys that the ABI gives a table. Put into `output` what the
  // functions do not cover: its "id", "comment", "options" or "partition_keys".
  mr_value input, output;

  const mr_transform *transform_;
  mr_value request_, reply_;
  mr_str error_;
  mr__produced *produced_;
  mr__vector **inputs_; // for each input column, if it is read
  mr__vector *event_time_, **outs_;
  mr_side *sides_;
  size_t produced_count_, out_count_, side_count_;
  bool drops_, multiplies_, kinds_, appends_;
  mr_verdict (*each_row_)(mr_row *r);
  void (*before_batch_)(size_t rows);
};

MR__FN void mr__refuse(mr_table *t, mr_str why) {
  if (!t->error_.len) t->error_ = why.len ? why : mr_text("refused");
}

// mr_refuse refuses the job, and mr_warn tells the user without stopping it.
MR__FN MR__PRINTF(2) void mr_refuse(mr_table *t, const char *format, ...) {
  MR__FORMATTED(text, format);
  mr__refuse(t, text);
}

MR__FN void mr__reply_with(mr_table *t, const char *key, mr_value item) {
  mr_value list = mr_field(t->reply_, key);
  mr_push(&list, item);
  mr_put(&t->reply_, key, list);
}

MR__FN MR__PRINTF(2) void mr_warn(mr_table *t, const char *format, ...) {
  MR__FORMATTED(text, format);
  mr__reply_with(t, "warnings", mr_value_of(text));
}

// mr_drop_table removes the input table, and all its rows, from the stream.
MR__FN void mr_drop_table(mr_table *t) { mr_put(&t->reply_, "drop_table", (bool)true); }

MR__FN mr_type mr__parse(mr_table *t, mr_str text, mr_type (*rule)(mr__parser *)) {
  mr__parser p = {.rest = mr_join(text), .aliases = mr_field(t->request_, "types")};
  mr_type type = rule(&p);
  if (mr_trim(p.rest).len) mr__expected(&p, "the end of the type");
  if (p.error.len) mr__refuse(t, mr_join("in \"", text, "\": ", p.error));
  return type;
}

// mr_parse_type reads a type, such as "ARRAY<INT>" or an alias.
#define mr_parse_type(t, text) mr__parse(t, mr_text(text), mr__parse_type)

// Options

static const char *const mr__option_types[] = {"string", "int", "float", "bool", "list", "map", "any"};

MR__FN mr_value mr__option(mr_table *t, const char *name, mr_option_type type) {
  const mr_option *o = t->transform_->options;
  while (o && o->name && strcmp(o->name, name)) o++;
  if (!o || !o->name) mr_refuse(t, "the transform reads the option \"%s\", which is not in its .options", name);
  else if (type != MR_ANY_OPTION && type != o->type)
    mr_refuse(t, "the transform reads the option \"%s\" as %s, but declares it as %s", name, mr__option_types[type],
              mr__option_types[o->type]);
  else return mr_field(mr_field(t->request_, "options"), name);
  return MR_NULL;
}

// These return the job's value, or else the default, or else zero.
MR__FN mr_str mr_option_string(mr_table *t, const char *name) {
  return mr_as_string(mr__option(t, name, MR_STRING_OPTION));
}
MR__FN int64_t mr_option_int(mr_table *t, const char *name) { return mr_as_int(mr__option(t, name, MR_INT_OPTION)); }
MR__FN double mr_option_float(mr_table *t, const char *name) {
  return mr_as_float(mr__option(t, name, MR_FLOAT_OPTION));
}
MR__FN bool mr_option_bool(mr_table *t, const char *name) { return mr_as_bool(mr__option(t, name, MR_BOOL_OPTION)); }
MR__FN mr_value mr_option_value(mr_table *t, const char *name) { return mr__option(t, name, MR_ANY_OPTION); }
MR__FN bool mr_option_is_set(mr_table *t, const char *name) { return mr_option_value(t, name).tag != MR_IS_NULL; }

// Rows

// mr_each_row names the row function. A transform that only arranges columns needs none.
MR__FN void mr_each_row(mr_table *t, mr_verdict (*f)(mr_row *r)) { t->each_row_ = f; }

// mr_before_batch has f called before each batch's rows, to work on whole columns; see mr_buffers.
MR__FN void mr_before_batch(mr_table *t, void (*f)(size_t rows)) { t->before_batch_ = f; }

// mr_drops_rows declares that the row function may return MR_DROP.
MR__FN void mr_drops_rows(mr_table *t) { t->drops_ = true; }

// mr_multiplies_rows declares that the row function gives its rows, any number of them, with mr_emit.
MR__FN void mr_multiplies_rows(mr_table *t) { t->multiplies_ = true; }

// mr_works_on_kinds allows mr_get_kind and mr_set_kind, and declares the output's mode. The host then
// no longer repairs update pairs: use "raw" if they may break. With "append" every row becomes +I.
#define mr_works_on_kinds(t, mode) mr__works_on_kinds(t, mr_text(mode))
MR__FN void mr__works_on_kinds(mr_table *t, mr_str mode) {
  t->kinds_ = true, t->appends_ = mr_equal(mode, "append");
  mr_put(&t->reply_, "changelog", mode);
}

// mr_side_table declares a side table, named beside the input, with columns such as "id BIGINT, why STRING".
#define mr_side_table(t, name, columns) mr__side_table(t, mr_text(name), mr_text(columns))
MR__FN mr_side mr__side_table(mr_table *t, mr_str name, mr_str columns) {
  mr_side side = mr_alloc(sizeof *side);
  side->rows_ = mr__new_vector(mr_join(name), mr__parse(t, columns, mr__parse_fields));
  mr_value id = mr_field(t->input, "id");
  mr_put(&id, "name", side->rows_->name);
  mr__reply_with(t, "side_tables", mr_map("id", id, "columns", mr__columns_tree(side->rows_->type)));
  MR__APPEND(t->sides_, t->side_count_, side);
  return side;
}

// mr_needs asks for a capability, "clock" or "random", that these options call for.
#define mr_needs(t, capability) mr__reply_with(t, "capabilities", mr_value_of(mr_text(capability)))

// mr_uses_type declares that these options use an alias, which then cannot be dropped while the
// job runs. One that shows in the produced table needs no call.
#define mr_uses_type(t, alias) mr__reply_with(t, "types", mr_value_of(mr_text(alias)))

#endif
