/* The LTTng-UST tracepoint of the benchmark. LTTng reads this header several times. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "lttng_probes.h"

#if !defined(LTTNG_PROBES_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define LTTNG_PROBES_H

#include <lttng/tracepoint.h>

/* clang-format off */
/* NOLINTBEGIN: the expansion is LTTng's code. */
LTTNG_UST_TRACEPOINT_EVENT(bench, stage,
    LTTNG_UST_TP_ARGS(uint8_t, stage, uint64_t, id, uint64_t, first, uint64_t, second),
    LTTNG_UST_TP_FIELDS(
        lttng_ust_field_integer(uint8_t, stage, stage)
        lttng_ust_field_integer(uint64_t, id, id)
        lttng_ust_field_integer(uint64_t, first, first)
        lttng_ust_field_integer(uint64_t, second, second)))
/* NOLINTEND */
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
