/* From evidence to a shape. docs/journeys.md gives these rules in words. */
#include "analysis/evidence.h"

static const struct wly_counts *best_counts(const struct wly_evidence *evidence)
{
    const struct wly_counts *counts = evidence->tiers;
    while (!counts->seen && !counts->ends && !counts->hands_on &&
           counts < &evidence->tiers[WLY_TIER_COUNT - 1]) {
        counts++;
    }
    return counts;
}

static const struct wly_counts *counts_of(const struct wly_evidence_table *table, uint32_t kind,
                                          uint32_t stage)
{
    static const struct wly_counts none;
    uint64_t found = wly_map_get(&table->index, kind, stage);
    return found ? best_counts(&table->items.items[found - 1]) : &none;
}

/* A stage that opens now and then has merely lost what came before it. */
static enum wly_start start_of(const struct wly_counts *counts)
{
    if (!counts->opens || counts->opens * 3 < counts->follows * 2 ||
        counts->opens * 50 < counts->seen) {
        return WLY_STARTS_NEVER;
    }
    return counts->follows ? WLY_STARTS_SOMETIMES : WLY_STARTS_ALWAYS;
}

/* Where many messages vanish between two stages, the earlier one is often last, but is no end.
 * Two stages that race for the last place are another matter: each is seen after the other. */
static bool merely_stalls(const struct wly_shape *shape, const struct wly_evidence *evidence)
{
    const struct wly_counts *counts = best_counts(evidence);
    return counts->continues * 9 >= counts->ends &&
           !wly_map_get(&shape->successions, counts->successor, evidence->stage);
}

static unsigned traits_of(const struct wly_shape *shape, const struct wly_evidence *evidence)
{
    const struct wly_counts *counts = best_counts(evidence);
    unsigned traits = WLY_TRAIT_SEEN;
    if (counts->hands_on && counts->hands_on + counts->ends >= counts->continues) {
        traits |= WLY_TRAIT_RESTS;
    }
    bool is_usually_last = counts->ends + counts->hands_on >= counts->continues && counts->ends &&
                           counts->ends * 4 >= counts->hands_on;
    if (shape->stages.items[evidence->stage].start != WLY_STARTS_NEVER &&
        counts->opens * 2 > counts->seen) {
        traits |= counts->continues || counts->hands_on ? 0 : WLY_TRAIT_ALONE;
    } else if (is_usually_last && !merely_stalls(shape, evidence)) {
        traits |= WLY_TRAIT_ENDS;
    }
    return traits;
}

/* With several stages racing for the last place, none may win often enough. */
static void give_each_kind_an_end(struct wly_shape *shape, const struct wly_evidence_table *table,
                                  unsigned *traits)
{
    size_t *likeliest = wly_allocate(shape->stages.count, sizeof *likeliest); /* an index plus 1 */
    uint64_t *most_ends = wly_allocate(shape->stages.count, sizeof *most_ends);
    for (size_t i = 0; i < table->items.count; i++) {
        const struct wly_evidence *evidence = &table->items.items[i];
        uint64_t ends = traits[i] & WLY_TRAIT_ENDS ? UINT64_MAX : best_counts(evidence)->ends;
        if (evidence->kind != WLY_ANY_KIND && evidence->kind != evidence->stage &&
            ends > most_ends[evidence->kind]) {
            most_ends[evidence->kind] = ends;
            likeliest[evidence->kind] = i + 1;
        }
    }
    for (size_t kind = 0; kind < shape->stages.count; kind++) {
        if (likeliest[kind]) {
            traits[likeliest[kind] - 1] |= WLY_TRAIT_ENDS;
        }
    }
    free(most_ends);
    free(likeliest);
}

void wly_shape_from_evidence(struct wly_shape *shape, const struct wly_evidence_table *table)
{
    for (uint32_t stage = 0; stage < shape->stages.count; stage++) {
        shape->stages.items[stage].start = start_of(counts_of(table, WLY_ANY_KIND, stage));
    }
    if (shape->from != WLY_NO_STAGE) {
        shape->stages.items[shape->from].start = WLY_STARTS_ALWAYS;
    }
    unsigned *traits = wly_allocate(table->items.count, sizeof *traits);
    for (size_t i = 0; i < table->items.count; i++) {
        traits[i] = traits_of(shape, &table->items.items[i]);
        if (table->items.items[i].kind == WLY_ANY_KIND) {
            shape->stages.items[table->items.items[i].stage].traits = traits[i];
        }
    }
    give_each_kind_an_end(shape, table, traits);
    for (size_t i = 0; i < table->items.count; i++) {
        const struct wly_evidence *evidence = &table->items.items[i];
        if (evidence->kind == WLY_ANY_KIND ||
            shape->stages.items[evidence->kind].start == WLY_STARTS_NEVER) {
            continue;
        }
        const struct wly_counts *counts = best_counts(evidence);
        struct wly_stage_shape *stage = &shape->stages.items[evidence->stage];
        wly_map_put(&shape->traits_by_kind, evidence->kind, evidence->stage, traits[i]);
        stage->varies_by_kind |= traits[i] != stage->traits;
        shape->goes_on_after_end |=
            traits[i] & WLY_TRAIT_ENDS &&
            (counts->continues || counts->seen > counts->ends + counts->seen / 100);
    }
    free(traits);
}

void wly_shape_complete(struct wly_shape *shape, const struct wly_vocabulary *vocabulary)
{
    for (uint32_t number = 0; number < vocabulary->stages.count; number++) {
        struct wly_stage_shape *stage = WLY_AT(&shape->stages, number);
        enum whylate_place place = vocabulary->stages.items[number].place;
        if (place != WHYLATE_PLACE_INFERRED) {
            *stage = (struct wly_stage_shape){.traits = WLY_TRAIT_RESTS};
            stage->traits |= place == WHYLATE_PLACE_END ? WLY_TRAIT_ENDS : 0;
            stage->start = place == WHYLATE_PLACE_FIRST ? WLY_STARTS_ALWAYS : stage->start;
            stage->start = place == WHYLATE_PLACE_MAY_BEGIN ? WLY_STARTS_SOMETIMES : stage->start;
            shape->goes_on_after_end = true;
        }
        if (shape->from != WLY_NO_STAGE) {
            stage->start = number == shape->from ? WLY_STARTS_ALWAYS : WLY_STARTS_NEVER;
        }
    }
}

void wly_shape_free(struct wly_shape *shape)
{
    free(shape->stages.items);
    wly_map_free(&shape->traits_by_kind);
    wly_map_free(&shape->successions);
    *shape = (struct wly_shape){0};
}
