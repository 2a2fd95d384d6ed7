// The schema functions that are not in main.c. The guest has several files, as a project may.
#include "millrace.h"

void options(mr_table *t);
void reshape(mr_table *t);
void convert(mr_table *t);
void echo(mr_table *t);
void neighbours(mr_table *t);
