/* The names of an input's hardware links: see base/waits.h. */
#ifndef WLY_STREAM_LINK_NAMES_H
#define WLY_STREAM_LINK_NAMES_H

#include <whylate/read.h>

#include "base/names.h"

/* All zero is empty. */
struct wly_link_names {
    struct wly_names texts;
    struct wly_map by_link;
    uint32_t events_seen;
    bool has_labels, is_ambiguous;
};

/* NULL if the input does not say, or several inputs number their links apart. */
const char *wly_link_name(struct wly_link_names *names, const struct whylate_reader *reader,
                          uint64_t link);
void wly_link_names_free(struct wly_link_names *names);

/* For weighing and ordering, with what is below a nanosecond. */
static inline long double wly_fine_ns(const struct whylate_exact_clock *clock, uint64_t ticks)
{
    return 1e9L * clock->phase_num / clock->phase_den +
           1e9L * clock->period_num * ticks / clock->period_den;
}

/* What a record's exact time has beyond its `time_ns`. */
static inline long double wly_rest_ns(const struct whylate_reader *reader,
                                      const struct whylate_record *record)
{
    const struct whylate_exact_clock *clock = whylate_reader_stream(reader, record->stream)->clock;
    const long double rest = clock ? wly_fine_ns(clock, record->ticks) - record->time_ns : 0;
    return rest > 0 && rest < 1 ? rest : 0;
}

#endif
