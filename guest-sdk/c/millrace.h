// The C SDK for Millrace transforms. A transform is a schema function, which says
// what it reads and produces, and a row function:
//
//   #include "millrace.h"
//
//   static mr_string_in name;
//   static mr_string_out loud;
//
//   static mr_verdict row(mr_row *r) {
//     if (!mr_is_null(r, name)) mr_set(r, loud, mr_upper(mr_get(r, name)));
//     return MR_KEEP;
//   }
//
//   static void schema(mr_table *t) {
//     name = mr_read_string(t, "name");
//     loud = mr_add_string(t, "loud");
//     mr_each_row(t, row);
//   }
//
//   MR_REGISTER({.name = "shout", .schema = schema})
//
// A row's result must depend on that row alone: the host runs several instances,
// replaces them at will, and transforms the old image of an update again in order
// to retract it.
//
// Each header below documents its part. Names that start with mr__ or MR__, and
// fields that end in _, are the SDK's own.
#ifndef MILLRACE_H
#define MILLRACE_H

#include "millrace_base.h"     // mr_alloc, memcpy and its kin
#include "millrace_text.h"     // mr_str
#include "millrace_format.h"   // mr_format, mr_log, mr_panic
#include "millrace_decimal.h"  // mr_dec
#include "millrace_time.h"     // mr_time
#include "millrace_value.h"    // mr_value: arrays, maps, structs and options
#include "millrace_type.h"     // mr_type
#include "millrace_table.h"    // mr_transform, options, and what a schema function declares
#include "millrace_columns.h"  // how it reads, adds and arranges columns
#include "millrace_row.h"      // what a row function calls
#include "millrace_register.h" // MR_REGISTER

#endif
