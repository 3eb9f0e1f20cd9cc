/* From evidence to a shape. docs/journeys.md gives these rules in words. */
#include "journey/shape.h"

#include "journey/evidence.h"

/* A kind with fewer uses of a stage goes by what the stage does in all kinds. */
#define LEAST_USES 4U
/* Fewer may be no more than what was under way when the input ended. */
#define LEAST_STOPS_TO_SPLIT 32U
#define LEAST_OVERLAPS_TO_COLLIDE 8U
#define RARE_END_PART 20U

/* The evidence on one stage in one kind. */
struct row {
    uint32_t kind, stage;
    uint64_t counts[WLY_FACT_COUNT];
    uint64_t goes_on, goes_on_linked; /* to a stage that it does not race with */
    uint64_t sends;                   /* before a receiver's stage that it races with */
    bool races, leads_to_declared_end;
};

struct inquiry {
    const struct wly_map *evidence;
    const struct wly_vocabulary *vocabulary;
    WLY_ARRAY(struct row) rows;
    struct wly_map row_by_key, has_clean_evidence;
    struct wly_shape shape;
};

static const struct row *find_row(const struct inquiry *inquiry, uint32_t kind, uint32_t stage)
{
    static const struct row none;
    uint64_t found = wly_map_get(&inquiry->row_by_key, kind, stage);
    return found ? &inquiry->rows.items[found - 1] : &none;
}

static struct row *row_of(struct inquiry *inquiry, uint32_t kind, uint32_t stage)
{
    uint64_t found = wly_map_get(&inquiry->row_by_key, kind, stage);
    if (!found) {
        *WLY_APPEND(&inquiry->rows) = (struct row){.kind = kind, .stage = stage};
        found = inquiry->rows.count;
        wly_map_put(&inquiry->row_by_key, kind, stage, found);
    }
    return &inquiry->rows.items[found - 1];
}

static uint64_t pair_count(const struct inquiry *inquiry, enum wly_fact_sort sort, uint32_t stage,
                           uint32_t other)
{
    struct wly_fact fact = {WLY_ANY_KIND, stage, other, (uint16_t)sort, false};
    return wly_evidence_count(inquiry->evidence, fact);
}

static bool counts(const struct inquiry *inquiry, struct wly_fact fact)
{
    return !fact.is_lossy || !wly_map_get(&inquiry->has_clean_evidence, fact.stage, 0);
}

static void add_counts(struct inquiry *inquiry, const struct wly_map *evidence)
{
    WLY_MAP_EACH (slot, evidence) {
        struct wly_fact fact = wly_fact_of(slot);
        if (fact.sort < WLY_FACT_COUNT && counts(inquiry, fact)) {
            row_of(inquiry, fact.kind, fact.stage)->counts[fact.sort] += slot->value;
            if (fact.kind != WLY_OF_LINKS) {
                row_of(inquiry, WLY_ANY_KIND, fact.stage)->counts[fact.sort] += slot->value;
            }
        }
    }
}

static void conclude_orders(struct inquiry *inquiry)
{
    struct wly_map *orders = &inquiry->shape.orders;
    WLY_MAP_EACH (slot, inquiry->evidence) {
        struct wly_fact fact = wly_fact_of(slot);
        if (fact.sort == WLY_FACT_BEFORE && !fact.is_lossy) {
            uint64_t after = pair_count(inquiry, WLY_FACT_BEFORE, fact.other, fact.stage);
            wly_map_add(
                orders, fact.stage, fact.other,
                (after ? WLY_ORDER_RACES : 0) |
                    (after * WLY_USUAL_PART > after + slot->value ? WLY_ORDER_OFTEN_AFTER : 0));
        } else if (fact.sort == WLY_FACT_NOT_AWAITED) {
            uint64_t awaited = pair_count(inquiry, WLY_FACT_AWAITED, fact.stage, fact.other);
            wly_map_add(orders, fact.stage, fact.other,
                        awaited && slot->value > awaited ? WLY_ORDER_NOT_AWAITED : 0);
        }
    }
}

/* One in ten before the receiver, so that a single reply that timed out does not count. */
static bool is_send_returned(const struct row *row)
{
    return row->sends && row->sends * 10 >= row->counts[WLY_FACT_SEEN];
}

static void add_senders(struct inquiry *inquiry)
{
    WLY_MAP_EACH (slot, inquiry->evidence) {
        struct wly_fact fact = wly_fact_of(slot);
        if (fact.sort == WLY_FACT_SENDS && counts(inquiry, fact) &&
            wly_shape_order(&inquiry->shape, fact.stage, fact.other) & WLY_ORDER_RACES) {
            row_of(inquiry, fact.kind, fact.stage)->sends += slot->value;
            row_of(inquiry, WLY_ANY_KIND, fact.stage)->sends += slot->value;
        }
    }
}

static void add_successors(struct inquiry *inquiry)
{
    WLY_MAP_EACH (slot, inquiry->evidence) {
        struct wly_fact fact = wly_fact_of(slot);
        if ((fact.sort != WLY_FACT_NEXT && fact.sort != WLY_FACT_NEXT_LINKED) ||
            !counts(inquiry, fact)) {
            continue;
        }
        bool races = wly_shape_order(&inquiry->shape, fact.stage, fact.other) & WLY_ORDER_RACES ||
                     is_send_returned(find_row(inquiry, fact.kind, fact.other));
        const uint32_t kinds[] = {fact.kind, WLY_ANY_KIND};
        for (size_t i = 0; i < WLY_COUNT_OF(kinds); i++) {
            struct row *row = row_of(inquiry, kinds[i], fact.stage);
            row->races |= races;
            row->goes_on += races ? 0 : slot->value;
            row->goes_on_linked += !races && fact.sort == WLY_FACT_NEXT_LINKED ? slot->value : 0;
            row->leads_to_declared_end |=
                wly_stage_is_declared(inquiry->vocabulary, fact.other, WHYLATE_PLACE_END);
        }
    }
}

/* A stage that opens now and then has merely lost what came before it. */
static bool is_first(const struct inquiry *inquiry, uint32_t stage)
{
    const uint64_t *count = find_row(inquiry, WLY_ANY_KIND, stage)->counts;
    return count[WLY_FACT_OPENS] && count[WLY_FACT_OPENS] * 3 >= count[WLY_FACT_FOLLOWS] * 2 &&
           count[WLY_FACT_OPENS] * 50 >= count[WLY_FACT_SEEN];
}

static bool is_declared_first(const struct inquiry *inquiry, uint32_t stage)
{
    return wly_stage_is_declared(inquiry->vocabulary, stage, WHYLATE_PLACE_FIRST) ||
           wly_stage_is_declared(inquiry->vocabulary, stage, WHYLATE_PLACE_MAY_BEGIN);
}

/* Of 100 messages that pass `reply`:
 *     100 stop there           an end
 *      95 stop, 5 go on        an end, with a doubt: `flush` is optional, or 95 were lost
 *      60 stop, 40 go on       no end, with the same doubt
 *       5 stop, 95 go on       no end: 5 are incomplete */
static unsigned ending_traits(const struct inquiry *inquiry, const struct row *row)
{
    uint64_t stops = row->counts[WLY_FACT_STOPS];
    uint64_t hands_on = row->counts[WLY_FACT_HANDS_ON];
    unsigned places = inquiry->vocabulary->stages.items[row->stage].places;
    bool is_inferred = places & 1U << WHYLATE_PLACE_INFERRED && !row->leads_to_declared_end;
    bool begins = row->counts[WLY_FACT_OPENS] * 2 > row->counts[WLY_FACT_SEEN] &&
                  (is_first(inquiry, row->stage) || is_declared_first(inquiry, row->stage));
    unsigned traits = 0;
    if (hands_on && hands_on >= row->goes_on_linked * 9 && (is_inferred || !row->goes_on_linked)) {
        traits |= WLY_TRAIT_RESTS;
    }
    /* An importer that declares places has linked all that it could. */
    traits |= hands_on && !(places & 1U << WHYLATE_PLACE_INFERRED) ? WLY_TRAIT_RESTS : 0;
    if (is_inferred && row->goes_on_linked && hands_on * 9 > row->goes_on_linked) {
        traits |= WLY_TRAIT_MAY_NOT_REST;
    }
    if (!is_inferred || begins || !stops || is_send_returned(row)) {
        return traits;
    }
    /* A chain of like branches has to end with one of them, and a caller ends after its calls. */
    hands_on -= WLY_MIN(hands_on, row->counts[WLY_FACT_CHAINS] + row->counts[WLY_FACT_CALLED]);
    if (stops >= row->goes_on * 9 && stops * 4 >= hands_on) {
        traits |= WLY_TRAIT_ENDS | WLY_TRAIT_RESTS | (row->races ? WLY_TRAIT_RACES : 0);
        /* One that gets here without the link that others have by now has not lost it. */
        hands_on -= WLY_MIN(hands_on, row->counts[WLY_FACT_OUTLIVES_LINKS]);
    }
    uint64_t others = row->goes_on + hands_on;
    if (others &&
        (traits & WLY_TRAIT_ENDS || (stops >= LEAST_STOPS_TO_SPLIT && stops * 9 > others))) {
        traits |= WLY_TRAIT_MAY_NOT_END;
        if (!(traits & WLY_TRAIT_ENDS) && row->counts[WLY_FACT_MOVES] * 2 > others) {
            traits |= WLY_TRAIT_MAY_SPLIT;
        }
    }
    return traits;
}

/* As pointers and slots do. */
static bool ids_are_recycled(const struct inquiry *inquiry, const struct row *row)
{
    const uint64_t *all = find_row(inquiry, row->kind, WLY_NO_STAGE)->counts;
    return (all[WLY_FACT_OUT_OF_TURN] - row->counts[WLY_FACT_OUT_OF_TURN]) * 2 >=
           all[WLY_FACT_WAS_LAST] - row->counts[WLY_FACT_WAS_LAST];
}

/* `enqueue start fail, enqueue start done` on one id is two messages or one. It is worth a doubt if
 * `fail` is rare, or if ids come again after it and not after the other ends. */
static bool may_requeue(const struct inquiry *inquiry, const struct row *row)
{
    uint64_t uses = find_row(inquiry, row->kind, WLY_NO_STAGE)->counts[WLY_FACT_SEEN];
    bool is_rare = row->counts[WLY_FACT_SEEN] * RARE_END_PART < uses;
    bool comes_again = row->counts[WLY_FACT_OUT_OF_TURN] * 2 > row->counts[WLY_FACT_WAS_LAST];
    return (is_rare || comes_again) && !ids_are_recycled(inquiry, row);
}

/* A first stage that comes again begins another message, unless that is what it usually does on ids
 * that are otherwise unique: `part part part assembled`. */
static bool first_stage_loops(const struct inquiry *inquiry, const struct row *row)
{
    const uint64_t *all = find_row(inquiry, row->kind, WLY_NO_STAGE)->counts;
    uint64_t others = all[WLY_FACT_WAS_LAST] - row->counts[WLY_FACT_WAS_LAST];
    return row->kind == row->stage && others &&
           row->counts[WLY_FACT_OUT_OF_TURN] * WLY_USUAL_PART >= others &&
           (all[WLY_FACT_CAME_AGAIN] - row->counts[WLY_FACT_CAME_AGAIN]) * RARE_END_PART < others;
}

static unsigned stage_traits(const struct inquiry *inquiry, const struct row *row)
{
    const uint64_t *count = row->counts;
    uint64_t seen = count[WLY_FACT_SEEN];
    uint64_t uses = find_row(inquiry, row->kind, WLY_NO_STAGE)->counts[WLY_FACT_SEEN];
    unsigned known = inquiry->vocabulary->stages.items[row->stage].traits;
    if (known) {
        return known | (seen * 2 >= uses ? WLY_TRAIT_COMMON : 0);
    }
    unsigned traits = WLY_TRAIT_KNOWN | ending_traits(inquiry, row);
    bool ends = traits & WLY_TRAIT_ENDS;
    traits |= is_send_returned(row) ? WLY_TRAIT_SEND_RETURNED : 0;
    traits |= traits & WLY_TRAIT_RACES && seen * 2 >= uses ? WLY_TRAIT_USUAL_END : 0;
    traits |= ends && !row->races && may_requeue(inquiry, row) ? WLY_TRAIT_MAY_REQUEUE : 0;
    traits |= count[WLY_FACT_STOPS] && !count[WLY_FACT_TRAILED] ? WLY_TRAIT_FINAL : 0;
    traits |= seen * 2 >= uses && row->kind != WLY_ANY_KIND ? WLY_TRAIT_COMMON : 0;
    traits |= count[WLY_FACT_STAYS] > count[WLY_FACT_LEAVES] ? WLY_TRAIT_STAYS : 0;
    if ((count[WLY_FACT_REPEATS] * WLY_USUAL_PART >= seen && count[WLY_FACT_REPEATS] > 1) ||
        first_stage_loops(inquiry, row)) {
        traits |= WLY_TRAIT_LOOPS;
        traits &= ~(unsigned)WLY_TRAIT_STAYS;
    }
    if (count[WLY_FACT_SPREADS] * WLY_USUAL_PART >= seen) {
        /* What is forwarded goes on to another stage in the end. */
        bool is_last = count[WLY_FACT_STOPS] * 2 > seen && !count[WLY_FACT_STAYS];
        bool fans_out = is_last || count[WLY_FACT_CROSSES] * 10 >= count[WLY_FACT_SPREADS];
        traits |= WLY_TRAIT_SPREADS | (fans_out ? WLY_TRAIT_FANS_OUT : 0);
    }
    return traits;
}

static unsigned kind_traits(const struct row *row)
{
    const uint64_t *count = row->counts;
    uint64_t overlaps = count[WLY_FACT_OVERLAPPED];
    bool collides =
        overlaps >= LEAST_OVERLAPS_TO_COLLIDE && count[WLY_FACT_SURPLUS] * 4 >= overlaps;
    return WLY_TRAIT_KNOWN | (overlaps ? WLY_KIND_OVERLAPS : 0) |
           (collides ? WLY_KIND_COLLIDES : 0) |
           (count[WLY_FACT_MERGED] * WLY_USUAL_PART > count[WLY_FACT_SEEN] ? WLY_KIND_MERGES : 0) |
           (count[WLY_FACT_REACHES_TO] ? WLY_KIND_REACHES_TO : 0) |
           (count[WLY_FACT_CAME_AGAIN] * WLY_USUAL_PART > count[WLY_FACT_WAS_LAST]
                ? WLY_KIND_IDS_REPEAT
                : 0);
}

static void add_traits(struct inquiry *inquiry, uint32_t kind, uint32_t stage, unsigned traits)
{
    struct wly_map *map = &inquiry->shape.traits;
    wly_map_put(map, kind, stage, wly_map_get(map, kind, stage) | traits | WLY_TRAIT_KNOWN);
}

/* `connect receive reply` beside `receive reply`: the second may have lost its first stage. But
 * `camera lidar fuse` beside `lidar camera fuse` has lost nothing. */
static void note_second_place(struct inquiry *inquiry, const struct row *row)
{
    bool is_second = row->counts[WLY_FACT_SECOND] && row->kind != row->stage;
    if (is_second && is_first(inquiry, row->stage) && !is_declared_first(inquiry, row->stage) &&
        (is_first(inquiry, row->kind) || is_declared_first(inquiry, row->kind)) &&
        !find_row(inquiry, row->stage, row->kind)->counts[WLY_FACT_SEEN]) {
        add_traits(inquiry, row->stage, WLY_NO_STAGE, WLY_KIND_MAY_LACK_FIRST);
    }
}

static void conclude_size(struct inquiry *inquiry, uint32_t kind, enum wly_fact_sort sort)
{
    uint64_t uses = find_row(inquiry, kind, WLY_NO_STAGE)->counts[WLY_FACT_SEEN];
    uint64_t smaller = 0;
    for (uint32_t size = 1; size <= WLY_LARGEST_SIZE; size++) {
        struct wly_fact fact = {kind, WLY_NO_STAGE, size, (uint16_t)sort, false};
        smaller += wly_evidence_count(inquiry->evidence, fact);
        if (smaller * RARE_END_PART >= uses) {
            wly_map_put(&inquiry->shape.sizes, kind, sort, size);
            return;
        }
    }
}

/* The mean number of such ends in a message that has any, rounded up unless fewer than one in
 * twenty have more: 2.96 and 2.1 are both 3, and 2.04 is 2. Those messages are at least as many as
 * pass one of the ends, and as many as stop at any, or at a "send returned" after it. */
static void conclude_branches(struct inquiry *inquiry)
{
    struct wly_map sums = {0};
    for (size_t i = 0; i < inquiry->rows.count; i++) {
        const struct row *row = &inquiry->rows.items[i];
        unsigned traits = row->kind < WLY_OF_LINKS && row->stage != WLY_NO_STAGE
                              ? wly_shape_traits(&inquiry->shape, row->kind, row->stage)
                              : 0;
        if (wly_ends_beside_others(traits) || traits & WLY_TRAIT_SEND_RETURNED) {
            wly_map_add(&sums, row->kind, WLY_FACT_STOPS, row->counts[WLY_FACT_STOPS]);
        }
        if (wly_ends_beside_others(traits)) {
            uint64_t seen = row->counts[WLY_FACT_SEEN];
            wly_map_add(&sums, row->kind, WLY_FACT_SEEN,
                        seen - WLY_MIN(seen, wly_map_get(&sums, row->kind, WLY_FACT_SEEN)));
            wly_map_add(&sums, row->kind, WLY_FACT_LEAVES, row->counts[WLY_FACT_LEAVES]);
        }
    }
    WLY_MAP_EACH (slot, &sums) {
        uint64_t messages = WLY_MAX(wly_map_get(&sums, slot->key, WLY_FACT_SEEN),
                                    wly_map_get(&sums, slot->key, WLY_FACT_STOPS));
        if (slot->subkey == WLY_FACT_LEAVES && messages &&
            slot->value > messages + messages / RARE_END_PART) {
            wly_map_put(&inquiry->shape.sizes, slot->key, WLY_FACT_LEAVES,
                        (slot->value + messages - messages / RARE_END_PART - 1) / messages);
        }
    }
    wly_map_free(&sums);
}

static void conclude_row(struct inquiry *inquiry, const struct row *row)
{
    const uint64_t *count = row->counts;
    if (row->kind == WLY_OF_LINKS) {
        if (!count[WLY_FACT_SEEN]) {
            add_traits(inquiry, row->kind, row->stage, WLY_LINK_LEADS_NOWHERE);
        }
    } else if (row->stage == WLY_NO_STAGE) {
        add_traits(inquiry, row->kind, row->stage, kind_traits(row));
        /* However many branches have unique ids beside it. */
        bool repeats = kind_traits(row) & WLY_KIND_IDS_REPEAT && count[WLY_FACT_SEEN] >= LEAST_USES;
        add_traits(inquiry, WLY_ANY_KIND, row->stage, repeats ? WLY_KIND_IDS_REPEAT : 0);
        conclude_size(inquiry, row->kind, WLY_FACT_STEPS);
        conclude_size(inquiry, row->kind, WLY_FACT_STREAMS);
        conclude_size(inquiry, row->kind, WLY_FACT_DECLARED_ENDS);
    } else if (row->kind == WLY_ANY_KIND && count[WLY_FACT_SEEN]) {
        bool begins = is_first(inquiry, row->stage);
        bool follows = begins && count[WLY_FACT_FOLLOWS] * RARE_END_PART > count[WLY_FACT_SEEN];
        add_traits(inquiry, row->kind, row->stage,
                   stage_traits(inquiry, row) | (begins ? WLY_TRAIT_FIRST : 0) |
                       (follows ? WLY_TRAIT_FOLLOWS : 0));
    } else if (count[WLY_FACT_SEEN]) {
        note_second_place(inquiry, row);
        uint64_t uses = find_row(inquiry, row->kind, WLY_NO_STAGE)->counts[WLY_FACT_SEEN];
        const struct row *in_all = find_row(inquiry, WLY_ANY_KIND, row->stage);
        bool is_branch = !find_row(inquiry, row->kind, row->kind)->counts[WLY_FACT_OPENS];
        bool has_kind = is_branch || is_first(inquiry, row->kind) ||
                        is_declared_first(inquiry, row->kind) ||
                        find_row(inquiry, row->kind, row->kind)->counts[WLY_FACT_OPENS] < uses;
        unsigned traits = stage_traits(inquiry, uses >= LEAST_USES && has_kind ? row : in_all);
        add_traits(inquiry, row->kind, row->stage, traits);
        add_traits(inquiry, WLY_ANY_KIND, row->stage,
                   traits & WLY_TRAIT_ENDS ? WLY_TRAIT_ENDS_SOME_KIND : 0);
        if (traits & WLY_TRAIT_USUAL_END) {
            add_traits(inquiry, row->kind, WLY_NO_STAGE, 0);
            wly_map_add(&inquiry->shape.traits, row->kind, WLY_NO_STAGE,
                        1U << WLY_KIND_USUAL_ENDS_SHIFT);
        }
    }
}

/* Whether each of `one`'s entries is what `other` gives too. */
static bool agrees(const struct wly_shape *one, const struct wly_shape *other)
{
    WLY_MAP_EACH (slot, &one->traits) {
        uint64_t theirs = wly_shape_traits(other, (uint32_t)slot->key, (uint32_t)slot->subkey);
        uint64_t ignored = WLY_TRAIT_FINAL | (slot->subkey == WLY_NO_STAGE ? WLY_TRAIT_KNOWN : 0);
        ignored |= slot->key == WLY_ANY_KIND
                       ? 0
                       : WLY_TRAIT_FIRST | WLY_TRAIT_FOLLOWS | WLY_TRAIT_ENDS_SOME_KIND;
        if ((theirs ^ slot->value) & ~ignored) {
            return false;
        }
    }
    WLY_MAP_EACH (slot, &one->sizes) {
        if (wly_map_get(&other->sizes, slot->key, slot->subkey) != slot->value) {
            return false;
        }
    }
    WLY_MAP_EACH (slot, &one->orders) {
        if (wly_map_get(&other->orders, slot->key, slot->subkey) != slot->value) {
            return false;
        }
    }
    return true;
}

bool wly_shape_conclude(struct wly_shape *shape, const struct wly_map *evidence,
                        const struct wly_map *reuse, const struct wly_vocabulary *vocabulary)
{
    struct inquiry inquiry = {.evidence = evidence,
                              .vocabulary = vocabulary,
                              .shape = {.from = shape->from, .to = shape->to}};
    WLY_MAP_EACH (slot, evidence) {
        struct wly_fact fact = wly_fact_of(slot);
        if (fact.sort == WLY_FACT_SEEN && !fact.is_lossy && fact.kind != WLY_OF_LINKS) {
            wly_map_put(&inquiry.has_clean_evidence, fact.stage, 0, 1);
        }
    }
    add_counts(&inquiry, evidence);
    add_counts(&inquiry, reuse);
    conclude_orders(&inquiry);
    add_senders(&inquiry);
    add_successors(&inquiry);
    for (size_t i = 0; i < inquiry.rows.count; i++) {
        conclude_row(&inquiry, &inquiry.rows.items[i]);
    }
    conclude_branches(&inquiry);
    free(inquiry.rows.items);
    wly_map_free(&inquiry.row_by_key);
    wly_map_free(&inquiry.has_clean_evidence);
    bool has_changed = !agrees(shape, &inquiry.shape) || !agrees(&inquiry.shape, shape);
    wly_shape_free(has_changed ? shape : &inquiry.shape);
    *shape = has_changed ? inquiry.shape : *shape;
    return has_changed;
}

void wly_shape_pack(struct wly_pack *pack, struct wly_shape *shape)
{
    wly_pack_map(pack, &shape->traits);
    wly_pack_map(pack, &shape->orders);
    wly_pack_map(pack, &shape->sizes);
    WLY_PACK(pack, &shape->from);
    WLY_PACK(pack, &shape->to);
}

void wly_shape_free(struct wly_shape *shape)
{
    wly_map_free(&shape->traits);
    wly_map_free(&shape->orders);
    wly_map_free(&shape->sizes);
}
