/* Time that a hypervisor took from a CPU. /proc/stat counts it in hundredths of a second. */
#ifndef WLY_COLLECT_EVIDENCE_STEAL_H
#define WLY_COLLECT_EVIDENCE_STEAL_H

#include <stdint.h>

/* The least that was stolen from `cpu` between two readings of /proc/stat. */
uint64_t wly_stolen_ns(const char *earlier, const char *later, unsigned cpu);

#endif
