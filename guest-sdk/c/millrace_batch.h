// Part of millrace.h: the call map_rows, which runs the row function over a batch.
#ifndef MILLRACE_BATCH_H
#define MILLRACE_BATCH_H

#include "millrace_row.h"

typedef struct {
  size_t row;
  mr_str message;
} mr__row_error;

// An mr__header starts the argument and the reply of map_rows.
typedef struct mr__header {
  size_t rows, node_count;
  mr_node *nodes;
  uint8_t *kinds;
  uint32_t *sources;
  size_t error_count;
  mr__row_error *errors;
  struct mr__header *side;
} mr__header;

_Static_assert(sizeof(mr__header) == 32 && sizeof(mr_node) == 20 && sizeof(mr__row_error) == 12, "the ABI's layout");

// mr__settle acts on the row function's verdict. The row's output began at `first`.
MR__FN __attribute__((noinline)) void mr__settle(mr_row *r, mr_verdict verdict, size_t first, mr__header *reply) {
  const mr_table *t = r->table_;
  if (verdict == MR_DROP && !t->drops_ && !t->multiplies_)
    mr__fail(r, mr_text("the row function returned MR_DROP, but the schema function did not call mr_drops_rows"));
  if (verdict != MR_KEEP && verdict != MR_DROP)
    mr__fail(r, mr_text("the row function returned neither MR_KEEP, MR_DROP nor mr_fail(...)"));
  if (r->error_.len) MR__APPEND(reply->errors, reply->error_count, (mr__row_error){r->index, r->error_});
  if (r->error_.len || verdict == MR_DROP) r->out_ = first, r->error_.len = 0;
  else if (!t->multiplies_) mr__finish_row(r);
  for (size_t i = 0; i < t->out_count_; i++)
    if (t->outs_[i]->node.length > r->out_) mr__truncate(t->outs_[i], r->out_);
}

MR__FN void mr__run_rows(mr_row *r, size_t rows, mr__header *reply) {
  mr_verdict (*each_row)(mr_row *) = r->table_->each_row_;
  if (r->in_kinds_ || r->table_->multiplies_) {
    for (; r->index < rows; r->index++) {
      size_t first = r->out_;
      if (r->in_kinds_) r->kind_ = r->in_kinds_[r->index];
      mr__settle(r, each_row(r), first, reply);
    }
  }
  // The usual transform, with the least work for a kept row.
  for (; r->index < rows; r->index++) {
    mr_verdict verdict = each_row(r);
    if (verdict | r->error_.len) mr__settle(r, verdict, r->out_, reply);
    else r->sources_[r->out_++] = r->index;
  }
}

MR__FN mr__header *mr__side_headers(const mr_table *t) {
  mr__header *headers = mr_alloc(t->side_count_ * sizeof *headers);
  for (size_t i = 0; i < t->side_count_; i++) {
    mr__vector *rows = t->sides_[i]->rows_;
    headers[i].rows = rows->node.length, headers[i].sources = t->sides_[i]->sources_;
    for (size_t j = 0; j < rows->type.field_count; j++)
      mr__store(&rows->children[j], &headers[i].nodes, &headers[i].node_count);
  }
  return t->side_count_ ? headers : NULL;
}

MR__FN mr__header *mr__map_rows(mr_table *t, const mr__header *batch) {
  const mr_node *nodes = batch->nodes;
  for (size_t i = 0; i < t->column_count; i++)
    if (t->inputs_[i]) nodes = mr__load(t->inputs_[i], nodes);
  if (t->event_time_) mr__load(t->event_time_, nodes);

  size_t room = batch->rows + 1;
  mr_row r = {.capacity_ = room,
              .table_ = t,
              .sources_ = mr__take(4ull * room),
              .in_kinds_ = batch->kinds,
              .out_kinds_ = mr__take(room)};
  mr__header *reply = mr_alloc(sizeof *reply);
  for (size_t i = 0; i < t->out_count_; i++) mr__begin(t->outs_[i], room);
  for (size_t i = 0; i < t->side_count_; i++) mr__begin(t->sides_[i]->rows_, 16);
  if (t->before_batch_) t->before_batch_(batch->rows);
  mr__run_rows(&r, batch->rows, reply);

  for (const mr__produced *c = t->produced_; c < t->produced_ + t->produced_count_; c++)
    if (c->computed) mr__store(mr__seek(&r, c->computed), &reply->nodes, &reply->node_count);
  reply->rows = r.out_, reply->side = mr__side_headers(t);
  if (t->multiplies_ || r.out_ != batch->rows) reply->sources = r.sources_;
  if (t->kinds_) reply->kinds = r.out_kinds_;
  return reply;
}

#endif
