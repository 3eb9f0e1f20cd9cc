/* A summary's hops in cycles. */
#ifndef WLY_PRESENT_CYCLES_H
#define WLY_PRESENT_CYCLES_H

#include <math.h>

#include <whylate/explain.h>

/* The edges of the hop's clock that fall in one of its times, which ends on one. Picoseconds have
 * been rounded, so a time may be one too long. */
static inline uint64_t wly_cycles_of(const struct whylate_hop_summary *hop, uint64_t ns,
                                     uint64_t ps)
{
    const double exact_ps = hop->time_ps.count ? (double)ps : 1000 * (double)ns;
    const double cycles = exact_ps > 0 ? ceil((exact_ps - 1) / hop->cycle_ps - 1e-9) : 0;
    return cycles > 0 && cycles < 0x1p63 ? (uint64_t)cycles : 0;
}

#endif
