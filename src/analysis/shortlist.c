#include "analysis/shortlist.h"

#include "analysis/findings.h"
#include "base/units.h"

void wly_shortlist_free(struct wly_shortlist *shortlist)
{
    for (size_t i = 0; i < shortlist->slowest.count; i++) {
        wly_journeys_free(&shortlist->slowest.items[i].set);
    }
    free(shortlist->slowest.items);
    wly_journeys_free(&shortlist->with_id);
    wly_journeys_free(&shortlist->with_branch_id);
    wly_journeys_free(&shortlist->examples);
    wly_map_free(&shortlist->example_by_class);
    wly_journeys_free(&shortlist->sample);
    wly_journeys_free(&shortlist->suspects);
    *shortlist = (struct wly_shortlist){.options = shortlist->options};
}

struct whylate_journey *wly_keep_journey(const struct wly_path *path, struct wly_builder *builder,
                                         const struct wly_tally *tally)
{
    struct whylate_journey *journey = wly_build_journey(builder, path, builder->with_causes);
    for (size_t i = 0; i < journey->hop_count; i++) {
        builder->hops.items[i].number = tally->hops.items[journey->hops[i].number]->occurrence;
    }
    return wly_journey_copy(journey, builder->vocabulary);
}

static uint64_t span_of(const struct whylate_journey *journey)
{
    return journey->total_ps ? journey->total_ps : journey->total_ns;
}

static int earliest_first(const struct whylate_journey *a, const struct whylate_journey *b)
{
    int order = WLY_COMPARE(a->start_ns, b->start_ns);
    order = order ? order : WLY_COMPARE(a->id, b->id);
    return order || !a->records || !b->records
               ? order
               : WLY_COMPARE(a->records[0]->generation, b->records[0]->generation);
}

static int slowest_first(const struct whylate_journey *a, const struct whylate_journey *b)
{
    int order = WLY_COMPARE(span_of(b), span_of(a));
    return order ? order : earliest_first(a, b);
}

/* The sample is the journeys with the lowest lots, so that a summary is repeatable. */
static uint64_t lot_of(const struct whylate_journey *journey)
{
    uint64_t mixed = (journey->id ^ journey->start_ns * 0x9E3779B97F4A7C15U) * 0xBF58476D1CE4E5B9U;
    return (mixed ^ mixed >> 31) * 0x94D049BB133111EBU;
}

static int lowest_lot_first(const struct whylate_journey *a, const struct whylate_journey *b)
{
    int order = WLY_COMPARE(lot_of(a), lot_of(b));
    return order ? order : earliest_first(a, b);
}

static size_t slowest_limit(const struct wly_shortlist *shortlist)
{
    const struct whylate_explain_options *options = shortlist->options;
    return WLY_MAX(options->keep_worst, options->diagnose ? WLY_SLOW_JOURNEYS_STUDIED : 0);
}

static bool is_wanted_id(const struct wly_builder *builder, const char *wanted, uint64_t id)
{
    const struct whylate_reader *reader = builder->vocabulary->reader;
    char buffer[WHYLATE_ID_TEXT_BYTES];
    uint64_t number;
    return wly_reader_catalog(reader)->id_names.texts.count
               ? strcmp(whylate_reader_id_text(reader, id, buffer), wanted) == 0
               : wly_parse_u64(wanted, &number) && id == number;
}

/* An id that no message has may be a branch's, which is what the user saw further down. */
static struct wly_journeys *set_for_wanted_id(struct wly_shortlist *shortlist,
                                              const struct wly_path *path,
                                              const struct wly_builder *builder)
{
    const char *wanted = shortlist->options->keep_id;
    if (is_wanted_id(builder, wanted, path->journey.id)) {
        return &shortlist->with_id;
    }
    for (size_t i = 0; i < path->branches.count && !shortlist->with_id.all.count; i++) {
        if (is_wanted_id(builder, wanted, path->branches.items[i]->id)) {
            return &shortlist->with_branch_id;
        }
    }
    return NULL;
}

struct whylate_journey *wly_shortlist_example(const struct wly_shortlist *shortlist, uint32_t kind,
                                              uint32_t class)
{
    uint64_t found = wly_map_get(&shortlist->example_by_class, class, kind);
    return found ? shortlist->examples.all.items[found - 1] : NULL;
}

/* Takes over the copy. */
static void add_example(struct wly_shortlist *shortlist, struct whylate_journey *copy)
{
    uint32_t class = wly_class_of(span_of(copy));
    uint64_t found = wly_map_get(&shortlist->example_by_class, class, copy->kind);
    if (!found) {
        *WLY_APPEND(&shortlist->examples.all) = copy;
        wly_map_put(&shortlist->example_by_class, class, copy->kind, shortlist->examples.all.count);
        return;
    }
    struct whylate_journey **known = &shortlist->examples.all.items[found - 1];
    bool is_earlier = earliest_first(copy, *known) < 0;
    free(is_earlier ? *known : copy);
    *known = is_earlier ? copy : *known;
}

static void add_slow(struct wly_shortlist *shortlist, struct whylate_journey *copy)
{
    struct wly_slowest_of_kind *slowest = &shortlist->slowest.items[copy->kind];
    size_t limit = slowest_limit(shortlist);
    *WLY_APPEND(&slowest->set.all) = copy;
    if (slowest->set.all.count > limit + limit / 4) {
        wly_journeys_keep_first(&slowest->set, slowest_first, limit);
        slowest->last = slowest->set.all.items[limit - 1];
    }
}

static void add_to_sample(struct wly_shortlist *shortlist, struct whylate_journey *copy)
{
    *WLY_APPEND(&shortlist->sample.all) = copy;
    if (shortlist->sample.all.count > WLY_SAMPLED_JOURNEYS + WLY_SAMPLED_JOURNEYS / 2) {
        wly_journeys_keep_first(&shortlist->sample, lowest_lot_first, WLY_SAMPLED_JOURNEYS);
        shortlist->sample_margin = ~lot_of(shortlist->sample.all.items[WLY_SAMPLED_JOURNEYS - 1]);
    }
}

static void add_suspect(struct wly_shortlist *shortlist, struct whylate_journey *copy)
{
    *WLY_APPEND(&shortlist->suspects.all) = copy;
    shortlist->suspect_bytes += wly_journey_bytes(copy);
    if (shortlist->suspect_bytes > shortlist->most_suspect_bytes) {
        shortlist->has_too_many = true;
        wly_journeys_free(&shortlist->suspects);
    }
}

void wly_shortlist_consider(struct wly_shortlist *shortlist, const struct wly_path *path,
                            struct wly_builder *builder, const struct wly_tally *tally,
                            uint64_t floor)
{
    const struct whylate_journey *journey = &path->journey;
    const struct whylate_explain_options *options = shortlist->options;
    struct wly_journeys *wanted =
        options->keep_id ? set_for_wanted_id(shortlist, path, builder) : NULL;
    if (wanted) {
        *WLY_APPEND(&wanted->all) = wly_keep_journey(path, builder, tally);
    }
    if (journey->status != WHYLATE_COMPLETE) {
        return;
    }
    uint64_t span = span_of(journey);
    const struct whylate_journey *last = WLY_AT(&shortlist->slowest, journey->kind)->last;
    if (slowest_limit(shortlist) &&
        (!last || (span >= span_of(last) && slowest_first(journey, last) <= 0))) {
        add_slow(shortlist, wly_keep_journey(path, builder, tally));
    }
    const struct whylate_journey *example =
        wly_shortlist_example(shortlist, journey->kind, wly_class_of(span));
    if (!example ||
        (journey->start_ns <= example->start_ns && earliest_first(journey, example) < 0)) {
        add_example(shortlist, wly_keep_journey(path, builder, tally));
    }
    if (options->diagnose && ~lot_of(journey) >= shortlist->sample_margin) {
        add_to_sample(shortlist, wly_keep_journey(path, builder, tally));
    }
    if (options->diagnose && span > floor && !shortlist->has_too_many) {
        add_suspect(shortlist, wly_keep_journey(path, builder, tally));
    }
}

void wly_shortlist_merge(struct wly_shortlist *into, struct wly_shortlist *from)
{
    for (size_t kind = 0; kind < from->slowest.count; kind++) {
        wly_journeys_move(&WLY_AT(&into->slowest, kind)->set, &from->slowest.items[kind].set);
    }
    for (size_t i = 0; i < from->examples.all.count; i++) {
        add_example(into, from->examples.all.items[i]);
    }
    from->examples.all.count = 0;
    wly_journeys_move(&into->with_id, &from->with_id);
    wly_journeys_move(&into->with_branch_id, &from->with_branch_id);
    wly_journeys_move(&into->sample, &from->sample);
    wly_journeys_move(&into->suspects, &from->suspects);
    into->has_too_many |= from->has_too_many;
    wly_shortlist_free(from);
}

void wly_shortlist_finish(struct wly_shortlist *shortlist, struct wly_journeys *slowest)
{
    for (size_t kind = 0; kind < shortlist->slowest.count; kind++) {
        struct wly_journeys *set = &shortlist->slowest.items[kind].set;
        wly_journeys_keep_first(set, slowest_first, slowest_limit(shortlist));
        wly_journeys_move(slowest, set);
    }
    wly_journeys_keep_first(&shortlist->with_id, earliest_first, SIZE_MAX);
    wly_journeys_keep_first(&shortlist->with_branch_id, earliest_first, SIZE_MAX);
    wly_journeys_keep_first(&shortlist->sample, lowest_lot_first, WLY_SAMPLED_JOURNEYS);
}

void wly_shortlist_pack(struct wly_pack *pack, struct wly_shortlist *shortlist,
                        struct wly_names *texts)
{
    for (size_t kind = 0, count = wly_pack_count(pack, shortlist->slowest.count); kind < count;
         kind++) {
        wly_journeys_pack(pack, &WLY_AT(&shortlist->slowest, kind)->set, texts);
    }
    struct wly_journeys *sets[] = {&shortlist->with_id, &shortlist->with_branch_id,
                                   &shortlist->examples, &shortlist->sample, &shortlist->suspects};
    for (size_t i = 0; i < WLY_COUNT_OF(sets); i++) {
        wly_journeys_pack(pack, sets[i], texts);
    }
    WLY_PACK(pack, &shortlist->has_too_many);
}
