/* Making networks in tests. */
#ifndef TESTS_NR_NETWORKS_H
#define TESTS_NR_NETWORKS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <whylate/nr.h>

/* Holds the message for SUCCEEDS. */
extern struct whylate_error error;

#define SUCCEEDS(call)                     \
    do {                                   \
        if ((call) < 0) {                  \
            fail_msg("%s", error.message); \
        }                                  \
    } while (0)

/* The format gives settings between semicolons: "ues=3;snr_db=5,12". */
struct whylate_nr *network(const char *format, ...) __attribute__((format(printf, 1, 2)));

void run_steps(struct whylate_nr *nr, int steps);

/* The sum over all envs and UEs. */
int64_t total(const struct whylate_nr *nr, const char *counter, int direction);

#endif
