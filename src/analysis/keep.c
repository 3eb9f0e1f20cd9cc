#include "analysis/keep.h"

static void *take(char **cursor, const void *from, size_t bytes)
{
    void *taken = *cursor;
    if (bytes && from) {
        memcpy(taken, from, bytes);
    }
    *cursor += bytes;
    return taken;
}

static size_t value_bytes(const struct wly_vocabulary *vocabulary,
                          const struct whylate_record *record)
{
    return whylate_record_words(vocabulary->terms.items[record->event].event, record) *
           sizeof(uint64_t);
}

/* A hop's records come in the journey's order, so a search that goes round from the last is short.
 */
static size_t index_of(const struct whylate_journey *journey, const struct whylate_record *record,
                       size_t from)
{
    while (journey->records[from] != record) {
        from = (from + 1) % journey->record_count;
    }
    return from;
}

struct whylate_journey *wly_journey_copy(const struct whylate_journey *journey,
                                         const struct wly_vocabulary *vocabulary)
{
    size_t bytes = sizeof *journey;
    for (size_t i = 0; i < journey->record_count; i++) {
        bytes += sizeof(void *) + sizeof(struct whylate_record) +
                 value_bytes(vocabulary, journey->records[i]);
    }
    for (size_t i = 0; i < journey->hop_count; i++) {
        bytes += sizeof(struct whylate_hop) + sizeof(struct whylate_evidence) +
                 journey->hops[i].cause_count * sizeof(struct whylate_cause_time);
    }
    char *cursor = wly_resize(NULL, bytes, 1);
    struct whylate_journey *copy = take(&cursor, journey, sizeof *journey);
    const struct whylate_record **records =
        take(&cursor, NULL, journey->record_count * sizeof(void *));
    for (size_t i = 0; i < journey->record_count; i++) {
        struct whylate_record *record = take(&cursor, journey->records[i], sizeof *record);
        record->values = take(&cursor, record->values, value_bytes(vocabulary, record));
        records[i] = record;
    }
    struct whylate_hop *hops = take(&cursor, journey->hops, journey->hop_count * sizeof *hops);
    size_t at = 0;
    for (struct whylate_hop *hop = hops; hop < hops + journey->hop_count; hop++) {
        at = index_of(journey, hop->from_record, at);
        hop->from_record = records[at];
        at = index_of(journey, hop->to_record, at);
        hop->to_record = records[at];
        hop->causes = take(&cursor, hop->causes, hop->cause_count * sizeof *hop->causes);
        hop->evidence = hop->evidence ? take(&cursor, hop->evidence, sizeof *hop->evidence) : NULL;
    }
    copy->records = records;
    copy->hops = hops;
    return copy;
}

/* Of two equally slow journeys, the earlier counts as the slower. */
static int compare_slowness(const struct whylate_journey *a, const struct whylate_journey *b)
{
    int order = WLY_COMPARE(a->total_ns, b->total_ns);
    order = order ? order : WLY_COMPARE(b->start_ns, a->start_ns);
    order = order ? order : WLY_COMPARE(b->id, a->id);
    return order ? order : WLY_COMPARE(b->records[0]->generation, a->records[0]->generation);
}

bool wly_slowest_admits(const struct wly_journeys *set, size_t limit,
                        const struct whylate_journey *journey)
{
    return set->all.count < limit || (limit && compare_slowness(journey, set->all.items[0]) > 0);
}

void wly_slowest_add(struct wly_journeys *set, size_t limit, struct whylate_journey *copy)
{
    size_t at = 0;
    if (set->all.count < limit) {
        at = set->all.count;
        (void)WLY_APPEND(&set->all);
        for (; at > 0 && compare_slowness(copy, set->all.items[(at - 1) / 2]) < 0;
             at = (at - 1) / 2) {
            set->all.items[at] = set->all.items[(at - 1) / 2];
        }
    } else {
        struct whylate_journey **heap = set->all.items;
        free(heap[0]);
        for (size_t child = 1; child < limit; at = child, child = 2 * at + 1) {
            child += child + 1 < limit && compare_slowness(heap[child + 1], heap[child]) < 0;
            if (compare_slowness(heap[child], copy) >= 0) {
                break;
            }
            heap[at] = heap[child];
        }
    }
    set->all.items[at] = copy;
}

static int slowest_first(const void *left, const void *right)
{
    return compare_slowness(*(struct whylate_journey *const *)right,
                            *(struct whylate_journey *const *)left);
}

static int earliest_first(const void *left, const void *right)
{
    const struct whylate_journey *a = *(struct whylate_journey *const *)left;
    const struct whylate_journey *b = *(struct whylate_journey *const *)right;
    return a->start_ns != b->start_ns ? WLY_COMPARE(a->start_ns, b->start_ns)
                                      : compare_slowness(b, a);
}

void wly_journeys_sort_slowest_first(struct wly_journeys *set)
{
    if (set->all.count) {
        qsort(set->all.items, set->all.count, sizeof(struct whylate_journey *), slowest_first);
    }
}

void wly_journeys_sort_by_start(struct wly_journeys *set)
{
    if (set->all.count) {
        qsort(set->all.items, set->all.count, sizeof(struct whylate_journey *), earliest_first);
    }
}

void wly_journeys_free(struct wly_journeys *set)
{
    for (size_t i = 0; i < set->all.count; i++) {
        free(set->all.items[i]);
    }
    free(set->all.items);
    *set = (struct wly_journeys){0};
}
