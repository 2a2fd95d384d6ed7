// The C SDK for Millrace transforms. It needs the millrace_*.h files beside it.
#ifndef MILLRACE_H
#define MILLRACE_H

#include "millrace_base.h"

#endif
