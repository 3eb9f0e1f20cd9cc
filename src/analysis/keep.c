#include "analysis/keep.h"

/* A copy's size lies behind the journey, before all that it points to. */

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
    size_t bytes =
        sizeof *journey + sizeof bytes + journey->side_hop_count * sizeof *journey->side_hops;
    for (size_t i = 0; i < journey->record_count; i++) {
        bytes += sizeof(void *) + sizeof(struct whylate_record) +
                 value_bytes(vocabulary, journey->records[i]);
    }
    for (size_t i = 0; i < journey->hop_count; i++) {
        bytes += sizeof(struct whylate_hop) +
                 (journey->hops[i].evidence ? sizeof(struct whylate_evidence) : 0) +
                 journey->hops[i].cause_count * sizeof(struct whylate_cause_time);
    }
    char *cursor = wly_resize(NULL, bytes, 1);
    struct whylate_journey *copy = take(&cursor, journey, sizeof *journey);
    take(&cursor, &bytes, sizeof bytes);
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
    copy->side_hops =
        take(&cursor, journey->side_hops, journey->side_hop_count * sizeof *journey->side_hops);
    copy->hops = hops;
    return copy;
}

size_t wly_journey_bytes(const struct whylate_journey *copy)
{
    return *(const size_t *)(copy + 1);
}

/* Moves a pointer into the copy from where the packer had that to where it is here. */
#define REBASE(pointer) ((pointer) = (pointer) ? (void *)((uintptr_t)(pointer) + shift) : NULL)

static void pack_hop(struct wly_pack *pack, struct whylate_hop *hop, uintptr_t shift,
                     struct wly_names *texts)
{
    REBASE(hop->from_record);
    REBASE(hop->to_record);
    REBASE(hop->causes);
    REBASE(hop->evidence);
    wly_pack_text(pack, &hop->from, texts);
    wly_pack_text(pack, &hop->to, texts);
    struct whylate_evidence *evidence = (struct whylate_evidence *)hop->evidence;
    if (evidence) {
        wly_pack_text(pack, &evidence->preempted_by, texts);
        wly_backlog_pack(pack, &evidence->backlog, texts);
    }
}

void wly_backlog_pack(struct wly_pack *pack, struct whylate_backlog *backlog,
                      struct wly_names *texts)
{
    WLY_PACK(pack, backlog);
    wly_pack_text(pack, &backlog->from, texts);
    wly_pack_text(pack, &backlog->to, texts);
    wly_pack_text(pack, &backlog->preempted_by, texts);
}

void wly_journey_pack(struct wly_pack *pack, struct whylate_journey **copy, struct wly_names *texts)
{
    uintptr_t address = (uintptr_t)*copy;
    WLY_PACK(pack, &address);
    size_t bytes =
        wly_pack_count(pack, !pack->is_unpacking && *copy ? wly_journey_bytes(*copy) : 0);
    *copy = !pack->is_unpacking ? *copy : bytes ? wly_allocate(bytes, 1) : NULL;
    struct whylate_journey *journey = *copy;
    if (!journey) {
        return;
    }
    wly_pack_bytes(pack, journey, bytes);
    uintptr_t shift = (uintptr_t)journey - address;
    if (pack->is_unpacking) {
        journey->chain = NULL;
        journey->chain_count = 0;
    }
    REBASE(journey->records);
    REBASE(journey->hops);
    REBASE(journey->side_hops);
    REBASE(journey->verdict.hop);
    REBASE(journey->verdict.behind);
    REBASE(journey->verdict.other_branch);
    const char **names[] = {&journey->first_stage, &journey->last_stage, &journey->drop_reason,
                            &journey->verdict.from, &journey->verdict.to};
    for (size_t i = 0; i < WLY_COUNT_OF(names); i++) {
        wly_pack_text(pack, names[i], texts);
    }
    struct whylate_record **records = (struct whylate_record **)journey->records;
    for (size_t i = 0; i < journey->record_count; i++) {
        REBASE(records[i]);
        REBASE(records[i]->values);
    }
    for (size_t i = 0; i < journey->hop_count; i++) {
        pack_hop(pack, (struct whylate_hop *)&journey->hops[i], shift, texts);
    }
}

static int compare_in_order(const void *left, const void *right, void *order)
{
    return (*(wly_journey_order **)order)(*(struct whylate_journey *const *)left,
                                          *(struct whylate_journey *const *)right);
}

void wly_journeys_keep_first(struct wly_journeys *set, wly_journey_order *order, size_t limit)
{
    if (set->all.count) {
        qsort_r(set->all.items, set->all.count, sizeof(struct whylate_journey *), compare_in_order,
                &order);
    }
    while (set->all.count > limit) {
        free(set->all.items[--set->all.count]);
    }
}

void wly_journeys_move(struct wly_journeys *into, struct wly_journeys *from)
{
    for (size_t i = 0; i < from->all.count; i++) {
        *WLY_APPEND(&into->all) = from->all.items[i];
    }
    from->all.count = 0;
}

void wly_journeys_pack(struct wly_pack *pack, struct wly_journeys *set, struct wly_names *texts)
{
    for (size_t i = 0, count = wly_pack_count(pack, set->all.count); i < count; i++) {
        struct whylate_journey *copy = pack->is_unpacking ? NULL : set->all.items[i];
        wly_journey_pack(pack, &copy, texts);
        if (pack->is_unpacking && copy) {
            *WLY_APPEND(&set->all) = copy;
        }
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
