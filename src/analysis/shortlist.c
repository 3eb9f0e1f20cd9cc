#include "analysis/shortlist.h"

#include "analysis/findings.h"
#include "base/units.h"

void wly_shortlist_free(struct wly_shortlist *shortlist)
{
    for (size_t i = 0; i < shortlist->kinds.count; i++) {
        wly_journeys_free(&shortlist->kinds.items[i].slowest);
        wly_journeys_free(&shortlist->kinds.items[i].sample);
    }
    free(shortlist->kinds.items);
    wly_journeys_free(&shortlist->with_id);
    wly_journeys_free(&shortlist->with_branch_id);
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

static void add_slow(struct wly_kept_of_kind *kind, size_t limit, struct whylate_journey *copy)
{
    *WLY_APPEND(&kind->slowest.all) = copy;
    if (kind->slowest.all.count > limit + limit / 4) {
        wly_journeys_keep_first(&kind->slowest, slowest_first, limit);
        kind->last = kind->slowest.all.items[limit - 1];
    }
}

static void add_to_sample(struct wly_kept_of_kind *kind, struct whylate_journey *copy)
{
    *WLY_APPEND(&kind->sample.all) = copy;
    if (kind->sample.all.count > WLY_SAMPLED_JOURNEYS + WLY_SAMPLED_JOURNEYS / 2) {
        wly_journeys_keep_first(&kind->sample, lowest_lot_first, WLY_SAMPLED_JOURNEYS);
        kind->sample_margin = ~lot_of(kind->sample.all.items[WLY_SAMPLED_JOURNEYS - 1]);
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
    struct wly_kept_of_kind *kind = WLY_AT(&shortlist->kinds, journey->kind);
    if ((!kind->last || (span >= span_of(kind->last) && slowest_first(journey, kind->last) <= 0)) &&
        slowest_limit(shortlist)) {
        add_slow(kind, slowest_limit(shortlist), wly_keep_journey(path, builder, tally));
    }
    if (~lot_of(journey) >= kind->sample_margin) {
        add_to_sample(kind, wly_keep_journey(path, builder, tally));
    }
    if (options->diagnose && span > floor && !shortlist->has_too_many) {
        add_suspect(shortlist, wly_keep_journey(path, builder, tally));
    }
}

void wly_shortlist_merge(struct wly_shortlist *into, struct wly_shortlist *from)
{
    for (size_t i = 0; i < from->kinds.count; i++) {
        struct wly_kept_of_kind *kind = WLY_AT(&into->kinds, i);
        wly_journeys_move(&kind->slowest, &from->kinds.items[i].slowest);
        wly_journeys_move(&kind->sample, &from->kinds.items[i].sample);
        wly_journeys_keep_first(&kind->slowest, slowest_first, slowest_limit(into));
        wly_journeys_keep_first(&kind->sample, lowest_lot_first, WLY_SAMPLED_JOURNEYS);
    }
    wly_journeys_move(&into->with_id, &from->with_id);
    wly_journeys_move(&into->with_branch_id, &from->with_branch_id);
    wly_journeys_move(&into->suspects, &from->suspects);
    into->has_too_many |= from->has_too_many;
    wly_shortlist_free(from);
}

void wly_shortlist_finish(struct wly_shortlist *shortlist, struct wly_journeys *slowest,
                          struct wly_journeys *sample)
{
    for (size_t i = 0; i < shortlist->kinds.count; i++) {
        wly_journeys_move(slowest, &shortlist->kinds.items[i].slowest);
        wly_journeys_move(sample, &shortlist->kinds.items[i].sample);
    }
    wly_journeys_keep_first(&shortlist->with_id, earliest_first, SIZE_MAX);
    wly_journeys_keep_first(&shortlist->with_branch_id, earliest_first, SIZE_MAX);
}

void wly_shortlist_pack(struct wly_pack *pack, struct wly_shortlist *shortlist,
                        struct wly_names *texts)
{
    for (size_t i = 0, count = wly_pack_count(pack, shortlist->kinds.count); i < count; i++) {
        struct wly_kept_of_kind *kind = WLY_AT(&shortlist->kinds, i);
        wly_journeys_pack(pack, &kind->slowest, texts);
        wly_journeys_pack(pack, &kind->sample, texts);
    }
    struct wly_journeys *sets[] = {&shortlist->with_id, &shortlist->with_branch_id,
                                   &shortlist->suspects};
    for (size_t i = 0; i < WLY_COUNT_OF(sets); i++) {
        wly_journeys_pack(pack, sets[i], texts);
    }
    WLY_PACK(pack, &shortlist->has_too_many);
}
