/* Merging what slices give, and passing plans and yields between processes. */
#include "analysis/slice.h"

void wly_yield_init(struct wly_yield *yield, struct wly_engine *engine)
{
    struct wly_tally empty = {.vocabulary = &engine->vocabulary,
                              .has_ps = engine->plan.has_ps,
                              .is_endless = whylate_reader_is_live(engine->reader)};
    *yield = (struct wly_yield){
        .shown = empty,
        .hidden = empty,
        .shortlist = {.options = &engine->options, .most_suspect_bytes = WLY_MOST_SUSPECT_BYTES},
    };
    *WLY_APPEND(&yield->texts) = wly_allocate(1, sizeof(struct wly_names));
}

void wly_yield_free(struct wly_yield *yield)
{
    wly_tally_free(&yield->shown);
    wly_tally_free(&yield->hidden);
    wly_shortlist_free(&yield->shortlist);
    wly_incidents_free(&yield->incidents);
    wly_periodic_free(&yield->periodic);
    wly_loose_ends_free(&yield->loose);
    free(yield->gaps.all.items);
    free(yield->own_last_ns.items);
    for (size_t i = 0; i < yield->texts.count; i++) {
        wly_names_free(yield->texts.items[i]);
        free(yield->texts.items[i]);
    }
    free(yield->texts.items);
    *yield = (struct wly_yield){0};
}

void wly_tally_merge(struct wly_tally *into, struct wly_tally *from, struct wly_engine *engine,
                     struct wly_names *texts)
{
    struct wly_pack pack = {0};
    wly_tally_pack(&pack, from, &engine->vocabulary, texts);
    struct wly_pack packed = wly_unpacker_of(pack.bytes.items, pack.bytes.count);
    wly_tally_pack(&packed, into, &engine->vocabulary, texts);
    free(pack.bytes.items);
}

static void merge_loose_ends(struct wly_loose_ends *into, struct wly_loose_ends *from)
{
    if (from->ends.count > into->ends.count) {
        __typeof__(into->ends) longer = from->ends;
        from->ends = into->ends;
        into->ends = longer;
    }
    for (size_t i = 0; i < from->ends.count; i++) {
        *WLY_APPEND(&into->ends) = from->ends.items[i];
    }
    for (size_t i = 0; i < from->crossings.count; i++) {
        *WLY_APPEND(&into->crossings) = from->crossings.items[i];
    }
    wly_map_add_all(&into->evidence, &from->evidence);
    into->patience = WLY_MAX(into->patience, from->patience);
    into->longest_quiet = WLY_MAX(into->longest_quiet, from->longest_quiet);
    into->stray_links += from->stray_links;
}

void wly_yield_merge(struct wly_yield *into, struct wly_yield *from, struct wly_engine *engine)
{
    wly_tally_merge(&into->shown, &from->shown, engine, into->texts.items[0]);
    wly_tally_merge(&into->hidden, &from->hidden, engine, into->texts.items[0]);
    wly_shortlist_merge(&into->shortlist, &from->shortlist);
    wly_incidents_merge(&into->incidents, &from->incidents);
    wly_periodic_merge(&into->periodic, &from->periodic);
    merge_loose_ends(&into->loose, &from->loose);
    for (size_t i = 0; i < from->gaps.all.count; i++) {
        wly_gaps_add(&into->gaps, from->gaps.all.items[i]);
    }
    for (size_t i = 0; i < from->own_last_ns.count; i++) {
        *WLY_AT(&into->own_last_ns, i) += from->own_last_ns.items[i];
    }
    into->ends_backdated =
        from->last_ns > into->last_ns ? from->ends_backdated : into->ends_backdated;
    into->last_ns = WLY_MAX(into->last_ns, from->last_ns);
    into->first_switch_ns = wly_earlier_ns(into->first_switch_ns, from->first_switch_ns);
    into->last_switch_ns = WLY_MAX(into->last_switch_ns, from->last_switch_ns);
    while (from->texts.count) {
        *WLY_APPEND(&into->texts) = from->texts.items[--from->texts.count];
    }
    wly_yield_free(from);
}

void wly_yield_pack(struct wly_pack *pack, struct wly_yield *yield, struct wly_engine *engine)
{
    struct wly_names *texts = yield->texts.items[0];
    wly_tally_pack(pack, &yield->shown, &engine->vocabulary, texts);
    wly_tally_pack(pack, &yield->hidden, &engine->vocabulary, texts);
    wly_shortlist_pack(pack, &yield->shortlist, texts);
    wly_incidents_pack(pack, &yield->incidents, texts);
    wly_periodic_pack(pack, &yield->periodic);
    WLY_PACK_ARRAY(pack, &yield->loose.ends);
    WLY_PACK_ARRAY(pack, &yield->loose.crossings);
    wly_pack_map(pack, &yield->loose.evidence);
    WLY_PACK_ARRAY(pack, &yield->gaps.all);
    WLY_PACK_ARRAY(pack, &yield->own_last_ns);
    uint64_t *numbers[] = {&yield->loose.patience,    &yield->loose.longest_quiet,
                           &yield->loose.stray_links, &yield->last_ns,
                           &yield->first_switch_ns,   &yield->last_switch_ns};
    for (size_t i = 0; i < WLY_COUNT_OF(numbers); i++) {
        WLY_PACK(pack, numbers[i]);
    }
    WLY_PACK(pack, &yield->ends_backdated);
}

void wly_plan_pack(struct wly_pack *pack, struct wly_plan *plan)
{
    wly_shape_pack(pack, &plan->rules.shape);
    WLY_PACK_ARRAY(pack, &plan->rules.gaps.all);
    wly_pack_map(pack, &plan->rules.pins);
    WLY_PACK(pack, &plan->rules.patience);
    WLY_PACK(pack, &plan->rules.longest_quiet);
    WLY_PACK_ARRAY(pack, &plan->slices);
    WLY_PACK(pack, &plan->has_ps);
    WLY_PACK(pack, &plan->shown);
    WLY_PACK_ARRAY(pack, &plan->floors);
    WLY_PACK_ARRAY(pack, &plan->beats.all);
}

void wly_plan_free(struct wly_plan *plan)
{
    wly_shape_free(&plan->rules.shape);
    free(plan->rules.gaps.all.items);
    wly_map_free(&plan->rules.pins);
    wly_map_free(&plan->reuse);
    free(plan->slices.items);
    free(plan->floors.items);
    free(plan->beats.all.items);
    wly_map_free(&plan->beats.sampled);
}
