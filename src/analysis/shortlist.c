#include "analysis/shortlist.h"

#include "analysis/diagnosis.h"
#include "base/units.h"
#include "stream/catalog.h"

void wly_shortlist_init(struct wly_shortlist *shortlist,
                        const struct whylate_explain_options *options, struct wly_builder *builder,
                        const struct wly_tally *tally)
{
    *shortlist = (struct wly_shortlist){.options = options, .builder = builder, .tally = tally};
    shortlist->has_wanted_number =
        options->keep_id && wly_parse_u64(options->keep_id, &shortlist->wanted_id);
    shortlist->slowest_limit =
        WLY_MAX(options->keep_worst, options->diagnose ? WLY_DIAGNOSED_JOURNEYS : 0);
}

void wly_shortlist_free(struct wly_shortlist *shortlist)
{
    wly_journeys_free(&shortlist->slowest);
    wly_journeys_free(&shortlist->with_id);
    wly_journeys_free(&shortlist->with_branch_id);
    wly_journeys_free(&shortlist->sample);
    wly_journeys_free(&shortlist->one_per_class);
}

static struct whylate_journey *copy_built_journey(struct wly_shortlist *shortlist)
{
    if (shortlist->builder->hops.count && !shortlist->builder->hops.items->evidence) {
        wly_build_hops(shortlist->builder, true);
    }
    return wly_journey_copy(&shortlist->builder->journey, shortlist->tally->vocabulary);
}

static bool is_wanted_id(const struct wly_shortlist *shortlist, uint64_t id)
{
    const struct whylate_reader *reader = shortlist->tally->vocabulary->reader;
    if (!wly_reader_catalog(reader)->id_names.texts.count) {
        return shortlist->has_wanted_number && id == shortlist->wanted_id;
    }
    char buffer[WHYLATE_ID_TEXT_BYTES];
    return strcmp(whylate_reader_id_text(reader, id, buffer), shortlist->options->keep_id) == 0;
}

/* An id that no message has may be a branch's, which is what the user saw further down. */
static void keep_if_wanted(struct wly_shortlist *shortlist, const struct whylate_journey *journey)
{
    if (is_wanted_id(shortlist, journey->id)) {
        *WLY_APPEND(&shortlist->with_id.all) = copy_built_journey(shortlist);
        return;
    }
    for (size_t i = 0; i < shortlist->builder->nodes.count && !shortlist->with_id.all.count; i++) {
        if (is_wanted_id(shortlist, shortlist->builder->nodes.items[i]->id)) {
            *WLY_APPEND(&shortlist->with_branch_id.all) = copy_built_journey(shortlist);
            return;
        }
    }
}

/* Reservoir sampling, with a fixed seed so that a summary is repeatable. */
static void keep_if_sampled(struct wly_shortlist *shortlist)
{
    uint64_t seen = shortlist->tally->summary.complete;
    shortlist->random_state = shortlist->random_state * 6364136223846793005U + 1442695040888963407U;
    uint64_t place = seen <= WLY_SAMPLED_JOURNEYS
                         ? seen - 1
                         : (uint64_t)((unsigned __int128)shortlist->random_state * seen >> 64);
    if (place < WLY_SAMPLED_JOURNEYS) {
        struct whylate_journey **slot = WLY_AT(&shortlist->sample.all, place);
        free(*slot);
        *slot = copy_built_journey(shortlist);
    }
}

static void keep_if_notable(struct wly_shortlist *shortlist, const struct whylate_journey *journey)
{
    if (wly_slowest_admits(&shortlist->slowest, shortlist->slowest_limit, journey)) {
        wly_slowest_add(&shortlist->slowest, shortlist->slowest_limit,
                        copy_built_journey(shortlist));
    }
    unsigned class = wly_class_of(journey->total_ns);
    struct whylate_journey **example = WLY_AT(&shortlist->one_per_class.all, class);
    if (!*example) {
        *example = copy_built_journey(shortlist);
    }
    if (shortlist->options->diagnose) {
        keep_if_sampled(shortlist);
    }
}

void wly_shortlist_consider(struct wly_shortlist *shortlist)
{
    const struct whylate_journey *journey = &shortlist->builder->journey;
    if (shortlist->options->keep_id) {
        keep_if_wanted(shortlist, journey);
    }
    if (journey->status == WHYLATE_COMPLETE) {
        keep_if_notable(shortlist, journey);
    }
}

static void judge_all(const struct wly_shortlist *shortlist, const struct wly_journeys *set)
{
    for (size_t i = 0; i < set->all.count; i++) {
        if (set->all.items[i]) {
            wly_journey_judge(set->all.items[i], shortlist->tally);
        }
    }
}

void wly_shortlist_finish(struct wly_shortlist *shortlist)
{
    wly_journeys_sort_slowest_first(&shortlist->slowest);
    wly_journeys_sort_by_start(&shortlist->with_id);
    wly_journeys_sort_by_start(&shortlist->with_branch_id);
    judge_all(shortlist, &shortlist->slowest);
    judge_all(shortlist, &shortlist->with_id);
    judge_all(shortlist, &shortlist->with_branch_id);
    judge_all(shortlist, &shortlist->one_per_class);
}

const struct whylate_journey *wly_shortlist_asked_for(const struct wly_shortlist *shortlist,
                                                      size_t index)
{
    if (shortlist->options->keep_id) {
        const struct wly_journeys *set =
            shortlist->with_id.all.count ? &shortlist->with_id : &shortlist->with_branch_id;
        return index < set->all.count ? set->all.items[index] : NULL;
    }
    return index < shortlist->slowest.all.count && index < shortlist->options->keep_worst
               ? shortlist->slowest.all.items[index]
               : NULL;
}

const struct whylate_journey *wly_shortlist_typical(const struct wly_shortlist *shortlist)
{
    unsigned class = wly_class_of(shortlist->tally->summary.total.p50_ns);
    return class < shortlist->one_per_class.all.count ? shortlist->one_per_class.all.items[class]
                                                      : NULL;
}
