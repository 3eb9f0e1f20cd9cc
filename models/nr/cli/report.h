/* What whylate-nr prints of a run: delays and counters, for people or as JSON. */
#ifndef WHYLATE_NR_CLI_REPORT_H
#define WHYLATE_NR_CLI_REPORT_H

#include <whylate/nr.h>

struct report;

struct report *report_new(const struct whylate_nr *nr);
void report_free(struct report *report);

/* After each step, with the wall time that it took. */
/* Where a step must put its observations; NULL if the report needs none. */
void *report_block(const struct report *report);

void report_add_step(struct report *report, int64_t wall_ns);

void report_print(const struct report *report);
void report_print_json(const struct report *report, bool truncated);

#endif
