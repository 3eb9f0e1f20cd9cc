/* Gathering the evidence for a shape, in bounded memory.
 *
 * The first ids are witnesses, and are never forgotten, so that no latency is too long to be seen.
 * Later ones share a circle of places, which shows the stages that no witness passes.
 */
#include "analysis/evidence.h"

#define WITNESSES 32768U
#define RECENT_IDS 131072U
#define QUIET_RECORDS 131072U /* without news, after which it has seen enough */
#define SIGHTINGS_THAT_ARE_NEWS 16U

/* The current use of an id. */
struct use {
    uint64_t id, subkey;
    uint64_t touched_at;   /* in records fed */
    uint64_t idle_records; /* before that */
    uint32_t kind, opener, last;
    enum wly_tier tier;
    bool is_witness, is_repeat;
    bool is_linked, was_linked_late, has_record_since_link;
    bool has_child, holds_range, is_dropped, is_discarded;
};

struct wly_inference {
    const struct wly_vocabulary *vocabulary;
    const char *from_name;
    uint32_t from;
    WLY_ARRAY(struct use) uses;
    size_t next_recent;
    struct wly_map use_by_id;
    struct wly_evidence_table evidence;
    struct wly_map successions;
    WLY_ARRAY(uint64_t) sightings; /* by stage */
    uint64_t records, news_at, lossy_until_ns;
    uint64_t straggle_records;
    bool is_lossy, ids_repeat, has_seen_link;
};

struct wly_inference *wly_inference_new(const struct wly_vocabulary *vocabulary, const char *from)
{
    struct wly_inference *inference = wly_allocate(1, sizeof *inference);
    inference->vocabulary = vocabulary;
    inference->from_name = from;
    inference->from = WLY_NO_STAGE;
    return inference;
}

void wly_inference_free(struct wly_inference *inference)
{
    if (!inference) {
        return;
    }
    free(inference->uses.items);
    free(inference->evidence.items.items);
    free(inference->sightings.items);
    wly_map_free(&inference->use_by_id);
    wly_map_free(&inference->evidence.index);
    wly_map_free(&inference->successions);
    free(inference);
}

static struct wly_counts *counts_for(struct wly_evidence_table *table, uint32_t kind,
                                     uint32_t stage, enum wly_tier tier)
{
    uint64_t found = wly_map_get(&table->index, kind, stage);
    if (!found) {
        *WLY_APPEND(&table->items) = (struct wly_evidence){.kind = kind, .stage = stage};
        found = table->items.count;
        wly_map_put(&table->index, kind, stage, found);
    }
    return &table->items.items[found - 1].tiers[tier];
}

static void add_counts(struct wly_counts *to, const struct wly_counts *more)
{
    to->seen += more->seen;
    to->opens += more->opens;
    to->follows += more->follows;
    to->continues += more->continues;
    to->ends += more->ends;
    to->hands_on += more->hands_on;
    if (more->continues) {
        to->successor = to->successor_lead ? to->successor : more->successor;
        to->successor_lead += to->successor == more->successor ? 1 : UINT64_MAX;
    }
}

static void count(struct wly_evidence_table *table, const struct use *use, uint32_t stage,
                  struct wly_counts more)
{
    add_counts(counts_for(table, WLY_ANY_KIND, stage, use->tier), &more);
    if (use->kind != WLY_ANY_KIND) {
        add_counts(counts_for(table, use->kind, stage, use->tier), &more);
    }
}

/* Only now is it known whether the use was linked, and so what its opener's place was. */
static void count_use(struct wly_evidence_table *table, const struct use *use, bool has_ended)
{
    if (use->opener == WLY_NO_STAGE || use->is_discarded) {
        return;
    }
    count(
        table, use, use->opener,
        (struct wly_counts){.seen = 1, .opens = !use->is_linked, .follows = use->was_linked_late});
    if (has_ended && !use->is_dropped) {
        /* A holder of bytes with only one stage has left the rest to its segments. */
        bool hands_on = use->has_child || (use->holds_range && use->last == use->opener);
        count(table, use, use->last, (struct wly_counts){.ends = !hands_on, .hands_on = hands_on});
    }
}

static void begin_use(const struct wly_inference *inference, struct use *use, bool is_repeat)
{
    enum wly_tier tier = use->is_witness ? WLY_TIER_WITNESS : WLY_TIER_RECENT;
    *use = (struct use){
        .id = use->id,
        .subkey = use->subkey,
        .kind = WLY_ANY_KIND,
        .opener = WLY_NO_STAGE,
        .last = WLY_NO_STAGE,
        .tier = inference->is_lossy ? WLY_TIER_LOSSY : tier,
        .is_witness = use->is_witness,
        .is_repeat = is_repeat,
    };
}

static void begin_next_use(struct wly_inference *inference, struct use *use)
{
    count_use(&inference->evidence, use, true);
    begin_use(inference, use, true);
    inference->ids_repeat = true;
}

static struct use *place_for_new_id(struct wly_inference *inference)
{
    if (inference->uses.count < WITNESSES + RECENT_IDS) {
        struct use *use = WLY_APPEND(&inference->uses);
        use->is_witness = inference->uses.count <= WITNESSES;
        return use;
    }
    struct use *oldest = &inference->uses.items[WITNESSES + inference->next_recent++ % RECENT_IDS];
    count_use(&inference->evidence, oldest, true);
    wly_map_remove(&inference->use_by_id, oldest->id, oldest->subkey);
    return oldest;
}

/* Ids that began in a gap would take up the witnesses' places, and be out of step if they repeat.
 */
static void forget_uses(struct wly_inference *inference)
{
    for (size_t i = 0; i < inference->uses.count; i++) {
        count_use(&inference->evidence, &inference->uses.items[i], true);
    }
    inference->uses.count = inference->next_recent = 0;
    wly_map_free(&inference->use_by_id);
    inference->news_at = inference->records;
}

static struct use *use_of(struct wly_inference *inference, uint64_t id, uint64_t subkey)
{
    uint64_t found = wly_map_get(&inference->use_by_id, id, subkey);
    struct use *use = found ? &inference->uses.items[found - 1] : place_for_new_id(inference);
    if (!found) {
        use->id = id;
        use->subkey = subkey;
        begin_use(inference, use, false);
        wly_map_put(&inference->use_by_id, id, subkey, (uint64_t)(use - inference->uses.items) + 1);
    }
    use->idle_records = found ? inference->records - use->touched_at : 0;
    use->touched_at = inference->records;
    if (use->is_witness && !use->is_repeat) {
        inference->news_at = inference->records;
    }
    return use;
}

/* Among stages with given times, a link or a drop that was stamped "now" can lie anywhere. */
static void note_straggler(struct wly_inference *inference, const struct use *use)
{
    inference->straggle_records = WLY_MAX(inference->straggle_records, use->idle_records);
}

static bool begins_again(const struct wly_inference *inference, const struct use *use,
                         const struct whylate_record *record, uint32_t stage)
{
    if (stage == inference->from) {
        return use->kind != stage || !use->is_linked;
    }
    return stage == use->opener && !record->generation && (!use->is_linked || use->was_linked_late);
}

static void take_stage(struct wly_inference *inference, const struct wly_term *term,
                       const struct whylate_record *record)
{
    uint32_t stage = term->stage;
    struct use *use = use_of(inference, record->id, wly_subkey(term, record));
    if ((use->opener != WLY_NO_STAGE || use->is_linked) &&
        begins_again(inference, use, record, stage)) {
        begin_next_use(inference, use);
        use->touched_at = inference->records;
    }
    if (use->is_dropped && record->flags & WHYLATE_RECORD_BACKDATED) {
        note_straggler(inference, use);
    }
    if (use->opener == WLY_NO_STAGE) {
        use->opener = stage;
        use->kind = use->kind == WLY_ANY_KIND ? stage : use->kind;
    } else if (stage != use->last) {
        count(&inference->evidence, use, use->last,
              (struct wly_counts){.continues = 1, .successor = stage});
        count(&inference->evidence, use, stage, (struct wly_counts){.seen = 1, .follows = 1});
        wly_map_put(&inference->successions, use->last, stage, 1);
    }
    use->last = stage;
    use->has_record_since_link = true;
    use->is_dropped = false;
    if (++*WLY_AT(&inference->sightings, stage) <= SIGHTINGS_THAT_ARE_NEWS) {
        inference->news_at = inference->records;
    }
}

static void take_link(struct wly_inference *inference, const struct wly_term *term,
                      const struct whylate_record *record)
{
    struct use *parent = use_of(inference, record->id, wly_subkey(term, record));
    uint32_t kind = parent->kind;
    parent->has_child = true;
    struct use *child = use_of(inference, record->values[0], wly_child_subkey(term, record));
    if (child->is_linked && child->has_record_since_link && !term->has_child_generation) {
        begin_next_use(inference, child);
    }
    if (child->opener != WLY_NO_STAGE && !child->is_linked) {
        note_straggler(inference, child);
    }
    if (child->kind != inference->from || inference->from == WLY_NO_STAGE) {
        child->was_linked_late |= child->opener != WLY_NO_STAGE;
        child->is_linked = true;
        child->kind = kind;
    }
    child->has_record_since_link = false;
}

static void take_record(struct wly_inference *inference, const struct whylate_record *record)
{
    const struct wly_term *term = &inference->vocabulary->terms.items[record->event];
    switch (term->kind) {
    case WHYLATE_KIND_STAGE:
        take_stage(inference, term, record);
        break;
    case WHYLATE_KIND_LINK:
        take_link(inference, term, record);
        inference->has_seen_link = true;
        break;
    case WHYLATE_KIND_DROP:
        use_of(inference, record->id, wly_subkey(term, record))->is_dropped = true;
        break;
    case WHYLATE_KIND_DISCARD:
        use_of(inference, record->id, wly_subkey(term, record))->is_discarded = true;
        break;
    case WHYLATE_KIND_RANGE_HELD:
        use_of(inference, record->id, wly_subkey(term, record))->holds_range = true;
        break;
    case WHYLATE_KIND_RANGE_CARRIED:
        use_of(inference, record->id, wly_subkey(term, record))->is_linked = true;
        inference->has_seen_link = true;
        break;
    default:
        break;
    }
}

/* Only a gap at a stream's start hides the beginnings of all journeys for a while. */
static void note_gap(struct wly_inference *inference, const struct whylate_record *gap)
{
    uint64_t until_ns = gap->values[WHYLATE_LOSS_UNTIL_NS];
    if (gap->ordinal == 0 && until_ns != UINT64_MAX &&
        !whylate_reader_stream(inference->vocabulary->reader, gap->stream)->is_kernel) {
        inference->lossy_until_ns = WLY_MAX(inference->lossy_until_ns, until_ns);
        inference->is_lossy = true;
    }
}

void wly_inference_feed(struct wly_inference *inference, const struct whylate_batch *batch)
{
    if (inference->from_name && inference->from == WLY_NO_STAGE) {
        inference->from = wly_vocabulary_find_stage(inference->vocabulary, inference->from_name);
    }
    for (const struct whylate_record *record = batch->records;
         record < batch->records + batch->count; record++) {
        inference->records++;
        if (record->event == WHYLATE_EVENT_LOSS) {
            note_gap(inference, record);
            continue;
        }
        if (inference->is_lossy && record->time_ns >= inference->lossy_until_ns) {
            inference->is_lossy = false;
            forget_uses(inference);
        }
        take_record(inference, record);
    }
}

bool wly_inference_is_settled(const struct wly_inference *inference)
{
    if (inference->is_lossy || inference->records - inference->news_at < QUIET_RECORDS ||
        inference->sightings.count < inference->vocabulary->stages.count ||
        (inference->vocabulary->has_links && !inference->has_seen_link)) {
        return false;
    }
    for (size_t stage = 0; stage < inference->sightings.count; stage++) {
        if (!inference->sightings.items[stage]) {
            return false;
        }
    }
    return true;
}

static struct wly_map copy_map(const struct wly_map *map)
{
    struct wly_map copy = *map;
    copy.slots = wly_copy(map->slots, map->capacity * sizeof *map->slots);
    return copy;
}

/* On a copy of the evidence, so that a live inference can go on afterwards. */
void wly_inference_conclude(struct wly_inference *inference, bool has_ended,
                            struct wly_shape *shape)
{
    struct wly_evidence_table table = {.index = copy_map(&inference->evidence.index)};
    table.items.count = table.items.capacity = inference->evidence.items.count;
    table.items.items =
        wly_copy(inference->evidence.items.items, table.items.count * sizeof *table.items.items);
    /* Uses that were touched lately may go on, and say nothing yet about where journeys end. */
    uint64_t quiet_records = WLY_MIN(inference->records / 4, QUIET_RECORDS / 2);
    for (size_t i = 0; i < inference->uses.count; i++) {
        const struct use *use = &inference->uses.items[i];
        count_use(&table, use, has_ended || inference->records - use->touched_at >= quiet_records);
    }
    shape->successions = copy_map(&inference->successions);
    shape->ids_repeat = inference->ids_repeat;
    shape->straggle_records = inference->straggle_records;
    wly_shape_from_evidence(shape, &table);
    free(table.items.items);
    wly_map_free(&table.index);
}
