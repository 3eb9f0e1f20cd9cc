#include "analysis/journey_times.h"

#include "base/memory.h"

uint64_t *wly_sum_causes(const struct whylate_summary *summary, const struct whylate_hop *hops,
                         size_t count)
{
    uint64_t *sums_ns = wly_allocate(summary->cause_count, sizeof *sums_ns);
    for (const struct whylate_hop *hop = hops; hop < hops + count; hop++) {
        sums_ns[WHYLATE_CAUSE_UNKNOWN] += hop->cause_count ? 0 : hop->ns;
        for (uint32_t i = 0; i < hop->cause_count; i++) {
            sums_ns[hop->causes[i].cause] += hop->causes[i].ns;
        }
    }
    return sums_ns;
}

const struct whylate_record *wly_final_drop(const struct whylate_reader *reader,
                                            const struct whylate_journey *journey)
{
    const struct whylate_record *drop = NULL;
    for (size_t i = 0; journey->status == WHYLATE_DROPPED && i < journey->record_count; i++) {
        const struct whylate_record *record = journey->records[i];
        if (whylate_reader_event(reader, record->event)->kind == WHYLATE_KIND_DROP &&
            (!drop || record->time_ns >= drop->time_ns)) {
            drop = record;
        }
    }
    return drop;
}

uint64_t wly_last_stage_to_drop_ns(const struct whylate_reader *reader,
                                   const struct whylate_journey *journey)
{
    const struct whylate_record *drop =
        journey->last_stage ? wly_final_drop(reader, journey) : NULL;
    uint64_t last_stage_ns = journey->start_ns + journey->total_ns;
    return drop && drop->time_ns > last_stage_ns ? drop->time_ns - last_stage_ns : 0;
}
