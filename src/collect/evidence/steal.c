#include "collect/evidence/steal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "format/clock.h"

#define STEAL_COLUMN 8

static uint64_t stolen_ticks(const char *statistics, unsigned cpu)
{
    char label[24];
    snprintf(label, sizeof label, "\ncpu%u ", cpu);
    char *at = strstr(statistics, label);
    at = at ? at + strlen(label) : NULL;
    uint64_t ticks = 0;
    for (int column = 0; at && column < STEAL_COLUMN; column++) {
        ticks = strtoull(at, &at, 10);
    }
    return ticks;
}

/* A count that goes from 7 to 9 proves one tick, as it may have been about to turn 8. */
uint64_t wly_stolen_ns(const char *earlier, const char *later, unsigned cpu)
{
    uint64_t before = stolen_ticks(earlier, cpu) + 1;
    uint64_t after = stolen_ticks(later, cpu);
    return after > before ? (after - before) * WLY_NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK)
                          : 0;
}
