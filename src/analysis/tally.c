#include "analysis/tally.h"

#include "base/waits.h"

#include "base/invariant.h"
#include "stream/catalog.h"

/* Where a pair of stages comes more often than this in a journey, the rest count as one hop. */
#define MAX_OCCURRENCES 64U
#define WAITING_TIMES 1024U
#define SPREADS_THAT_ARE_LATE 10

static void free_times(struct wly_times *times)
{
    whylate_histogram_free(times->ns);
    whylate_histogram_free(times->ps);
    free(times->classes.words);
    free(times->waiting_ns.items);
}

static void flush_times(struct wly_times *times)
{
    if (times->waiting_ns.count) {
        whylate_histogram_add_all(times->ns, times->waiting_ns.items, times->waiting_ns.count);
        times->waiting_ns.count = 0;
    }
}

__attribute__((noinline)) static void make_room(struct wly_times *times)
{
    if (times->waiting_ns.count < WAITING_TIMES) {
        WLY_RESERVE(&times->waiting_ns, times->waiting_ns.count + 1);
    } else {
        flush_times(times);
    }
}

static inline void add_time(struct wly_times *times, uint64_t ns)
{
    if (WLY_RARELY(times->waiting_ns.count == times->waiting_ns.capacity)) {
        make_room(times);
    }
    times->waiting_ns.items[times->waiting_ns.count++] = ns;
}

void wly_tally_free(struct wly_tally *tally)
{
    for (size_t i = 0; i < tally->hops.count; i++) {
        struct wly_hop_tally *hop = tally->hops.items[i];
        free_times(&hop->times);
        free(hop->cause_ns.items);
        free(hop->typical_cause_spans.items);
        free(hop);
    }
    for (size_t i = 0; i < tally->kinds.count; i++) {
        free_times(&tally->kinds.items[i].times);
    }
    free(tally->kinds.items);
    free(tally->hops.items);
    free(tally->outcomes.items);
    free(tally->unfinished.items);
    free(tally->unexplained_ns.items);
    whylate_histogram_free(tally->until_send_returned_ns);
    free(tally->causes.items);
    wly_map_free(&tally->hop_by_key);
    wly_map_free(&tally->outcome_by_names);
    *tally = (struct wly_tally){.vocabulary = tally->vocabulary, .has_ps = tally->has_ps};
}

__attribute__((noinline)) static void widen(struct wly_classes *classes, uint32_t class,
                                            uint32_t columns)
{
    const uint32_t margin = WLY_CLASSES_PER_OCTAVE / 2;
    struct wly_classes wider = *classes;
    uint32_t end = classes->first + classes->count;
    if (!classes->count || class < classes->first) {
        wider.first = class - WLY_MIN(class, classes->count ? margin : 0);
    }
    wider.count = (class >= end ? class + 1 + (classes->count ? margin : 0) : end) - wider.first;
    wider.columns = WLY_MAX(classes->columns, columns);
    wider.words = wly_allocate((size_t)wider.count * wider.columns, sizeof *wider.words);
    for (size_t column = 0; column < classes->columns; column++) {
        memcpy(&wider.words[column * wider.count + classes->first - wider.first],
               &classes->words[column * classes->count], classes->count * sizeof *wider.words);
    }
    free(classes->words);
    *classes = wider;
}

static inline uint64_t *cell_of(struct wly_classes *classes, uint32_t class, uint32_t column)
{
    if (WLY_RARELY(class - classes->first >= classes->count || column >= classes->columns)) {
        widen(classes, class, column + 1);
    }
    return &classes->words[(size_t)column * classes->count + (class - classes->first)];
}

void wly_classes_sum(const struct wly_classes *classes, uint32_t first, uint32_t last,
                     uint64_t *row, size_t words)
{
    memset(row, 0, words * sizeof *row);
    for (size_t column = 0; column < WLY_MIN(words, classes->columns); column++) {
        for (uint32_t class = WLY_MAX(first, classes->first);
             class <= last && class - classes->first < classes->count; class ++) {
            row[column] += classes->words[column * classes->count + (class - classes->first)];
        }
    }
}

static void begin_times(struct wly_times *times)
{
    times->ns = whylate_histogram_new();
    times->ps = whylate_histogram_new();
}

static uint64_t find_hop(const struct wly_tally *tally, uint32_t kind, uint32_t from, uint32_t to,
                         uint32_t occurrence)
{
    return wly_map_get(&tally->hop_by_key, (uint64_t)from << 32 | to,
                       (uint64_t)kind << 32 | occurrence);
}

const struct wly_hop_tally *wly_tally_hop(const struct wly_tally *tally, uint32_t kind,
                                          uint32_t from, uint32_t to, uint32_t occurrence)
{
    uint64_t found = find_hop(tally, kind, from, to, occurrence);
    return found ? tally->hops.items[found - 1] : NULL;
}

static uint32_t place_of_hop(struct wly_tally *tally, uint32_t kind, uint32_t from, uint32_t to,
                             uint32_t occurrence)
{
    uint64_t found = find_hop(tally, kind, from, to, occurrence);
    if (!found) {
        struct wly_hop_tally *hop = wly_allocate(1, sizeof *hop);
        *hop =
            (struct wly_hop_tally){.kind = kind, .from = from, .to = to, .occurrence = occurrence};
        begin_times(&hop->times);
        *WLY_APPEND(&tally->hops) = hop;
        found = tally->hops.count;
        wly_map_put(&tally->hop_by_key, (uint64_t)from << 32 | to,
                    (uint64_t)kind << 32 | occurrence, found);
    }
    return (uint32_t)found - 1;
}

const struct wly_kind_tally *wly_tally_kind(const struct wly_tally *tally, uint32_t kind)
{
    return kind < tally->kinds.count && tally->kinds.items[kind].times.ns
               ? &tally->kinds.items[kind]
               : NULL;
}

static inline struct wly_times *times_of_kind(struct wly_tally *tally, uint32_t kind)
{
    struct wly_times *times = &WLY_AT(&tally->kinds, kind)->times;
    if (!times->ns) {
        begin_times(times);
    }
    return times;
}

/* The same pair of stages further down a journey is another hop, unless a loop or a retry has led
 * back to it. */
void wly_tally_number(struct wly_tally *tally, struct wly_path *path)
{
    path->numbered_by = tally;
    tally->paths_numbered++;
    WLY_RESERVE(&tally->causes, path->waypoints.count * WLY_CAUSES_PER_WAYPOINT);
    uint32_t from = path->waypoints.count ? path->waypoints.items->step->stage : 0;
    for (uint32_t i = 1, turns = 0; i < path->waypoints.count; i++) {
        struct wly_waypoint *to = &path->waypoints.items[i];
        if (to->step->stage == WLY_NO_STAGE) {
            continue;
        }
        to->hop = place_of_hop(tally, path->journey.kind, from, to->step->stage, 0);
        struct wly_hop_tally *first = tally->hops.items[to->hop];
        turns += to->is_loop;
        if (!to->is_retry && !to->is_loop) {
            first->times_taken = first->numbered_in == tally->paths_numbered
                                     ? first->times_taken + (first->turns == turns)
                                     : 0;
            first->turns = turns;
            first->numbered_in = tally->paths_numbered;
            to->hop = place_of_hop(tally, path->journey.kind, from, to->step->stage,
                                   WLY_MIN(first->times_taken, MAX_OCCURRENCES - 1));
        }
        from = to->step->stage;
    }
}

static void add_example(struct wly_example *into, struct wly_example more)
{
    more.count += into->count;
    int order = WLY_COMPARE(into->hidden_ns, more.hidden_ns);
    order = order ? order : WLY_COMPARE(more.start_ns, into->start_ns);
    order = order ? order : WLY_COMPARE(more.id, into->id);
    if ((!into->count || order < 0) && more.count > into->count) {
        *into = more;
    }
    into->count = more.count;
}

/* Each name is at one address. */
static void add_outcome(struct wly_tally *tally, struct wly_outcome_tally more)
{
    const struct whylate_outcome *outcome = &more.outcome;
    uint64_t subkey = (uintptr_t)outcome->drop_reason + outcome->first_stage_missing;
    uint64_t found = wly_map_get(&tally->outcome_by_names, (uintptr_t)outcome->last_stage, subkey);
    if (!found) {
        *WLY_APPEND(&tally->outcomes) = more;
        wly_map_put(&tally->outcome_by_names, (uintptr_t)outcome->last_stage, subkey,
                    tally->outcomes.count);
        return;
    }
    struct wly_outcome_tally *known = &tally->outcomes.items[found - 1];
    more.outcome.count += known->outcome.count;
    if (more.start_ns < known->start_ns ||
        (more.start_ns == known->start_ns && outcome->example_id < known->outcome.example_id)) {
        *known = more;
    }
    known->outcome.count = more.outcome.count;
}

static struct whylate_histogram *send_returns(struct wly_tally *tally)
{
    if (!tally->until_send_returned_ns) {
        tally->until_send_returned_ns = whylate_histogram_new();
    }
    return tally->until_send_returned_ns;
}

static const struct whylate_record *last_stage_of(const struct wly_path *path)
{
    const struct whylate_record *last = NULL;
    for (size_t i = 0; i <= path->branches.count; i++) {
        const struct wly_node *node = i ? path->branches.items[i - 1] : path->root;
        for (size_t at = 0; at < node->steps.count; at++) {
            const struct wly_step *step = &node->steps.items[at];
            if (step->stage != WLY_NO_STAGE && (!last || step->record.time_ns >= last->time_ns)) {
                last = &step->record;
            }
        }
    }
    return last;
}

static uint64_t last_stage_ns(const struct wly_path *path)
{
    const struct whylate_record *last = last_stage_of(path);
    return WLY_MAX(path->journey.start_ns, last ? last->time_ns : 0);
}

__attribute__((noinline)) static void add_trouble(struct wly_tally *tally,
                                                  const struct wly_path *path)
{
    const struct whylate_journey *journey = &path->journey;
    for (uint32_t flags = journey->flags; flags; flags &= flags - 1) {
        tally->flagged[__builtin_ctz(flags)]++;
    }
    for (uint32_t doubts = journey->doubts; doubts; doubts &= doubts - 1) {
        int sort = __builtin_ctz(doubts);
        uint64_t hidden_ns = sort == WLY_DOUBT_SEND_RETURNED
                                 ? last_stage_ns(path) - journey->start_ns - journey->total_ns
                                 : 0;
        add_example(&tally->doubts[sort],
                    (struct wly_example){1, journey->id, journey->start_ns, journey->first_stage,
                                         journey->last_stage, hidden_ns});
    }
    if (journey->status == WHYLATE_COMPLETE) {
        if (journey->doubts & WLY_DOUBT(SEND_RETURNED)) {
            whylate_histogram_add(send_returns(tally), last_stage_ns(path) - journey->start_ns);
        }
        return;
    }
    bool is_dropped = journey->status == WHYLATE_DROPPED;
    struct whylate_outcome outcome = {journey->status,
                                      journey->last_stage,
                                      is_dropped ? journey->drop_reason : NULL,
                                      journey->first_stage_missing && !is_dropped,
                                      1,
                                      journey->id};
    add_outcome(tally, (struct wly_outcome_tally){outcome, journey->start_ns});
    if (is_dropped || tally->is_endless) {
        return;
    }
    if (!journey->first_stage_missing) {
        const struct whylate_record *last = last_stage_of(path);
        *WLY_APPEND(&tally->unfinished) = (struct wly_unfinished){
            journey->start_ns,
            last ? wly_stream_detached_ns(tally->vocabulary->reader, last->stream) : UINT64_MAX};
    } else if (!(journey->flags & WHYLATE_JOURNEY_LOSSY)) {
        *WLY_APPEND(&tally->unexplained_ns) = journey->start_ns;
    }
}

__attribute__((noinline)) static void add_causes(struct wly_tally *tally, struct wly_hop_tally *hop,
                                                 uint32_t class, const struct wly_builder *builder,
                                                 const struct wly_path *path,
                                                 const struct wly_waypoint *from,
                                                 const struct wly_waypoint *to)
{
    uint32_t cause_count = wly_cut_hop(builder, path, from, to, tally->causes.items, NULL);
    if (tally->has_ps) {
        whylate_histogram_add(hop->times.ps, wly_ps_between(builder, from, to));
    }
    for (const struct whylate_cause_time *cause = tally->causes.items;
         cause < tally->causes.items + cause_count; cause++) {
        *cell_of(&hop->times.classes, class, 1 + cause->cause) +=
            wly_span(cause->ns, cause->ps, tally->has_ps);
        if (tally->has_ps) {
            *WLY_AT(&hop->cause_ns, cause->cause) += cause->ns;
        }
    }
}

void wly_hop_clock_merge(struct wly_hop_clock *into, struct wly_hop_clock other)
{
    into->varies |=
        other.varies || (into->name && other.name && into->period_ps != other.period_ps);
    if (other.name && (!into->name || strcmp(other.name, into->name) < 0)) {
        into->name = other.name;
        into->period_ps = other.period_ps;
    }
}

/* The edges of a slot trace's clock are finer than its slots. */
static void note_clock(const struct wly_tally *tally, struct wly_hop_tally *hop, uint32_t stream)
{
    const struct whylate_exact_clock *clock =
        whylate_reader_stream(tally->vocabulary->reader, stream)->clock;
    struct wly_hop_clock own = {.varies = true};
    if (clock && strcmp(clock->name, WLY_TICK_CLOCK) != 0 && strcmp(clock->name, "slot") != 0) {
        own = (struct wly_hop_clock){
            clock->name, (double)(1e12L * clock->period_num / clock->period_den), false};
    }
    wly_hop_clock_merge(&hop->clock, own);
    hop->clocked_stream = stream + 1;
}

void wly_tally_add(struct wly_tally *tally, const struct wly_path *path,
                   const struct wly_builder *builder)
{
    const struct whylate_journey *journey = &path->journey;
    tally->by_status[journey->status]++;
    if (journey->doubts || journey->status != WHYLATE_COMPLETE) {
        add_trouble(tally, path);
    }
    if (journey->status != WHYLATE_COMPLETE) {
        return;
    }
    uint32_t class = wly_class_of(wly_span(journey->total_ns, journey->total_ps, tally->has_ps));
    struct wly_times *totals = times_of_kind(tally, journey->kind);
    add_time(totals, journey->total_ns);
    ++*cell_of(&totals->classes, class, 0);
    if (tally->has_ps) {
        whylate_histogram_add(totals->ps, journey->total_ps);
    }
    const struct wly_waypoint *from = path->waypoints.items;
    const struct wly_waypoint *end = from + path->waypoints.count;
    struct wly_hop_tally *const *hops = tally->hops.items;
    uint64_t from_ns = journey->start_ns;
    uint64_t position = 0;
    for (const struct wly_waypoint *to = from + 1; to < end; to++) {
        const struct wly_step *step = to->step;
        if (step->stage == WLY_NO_STAGE) {
            continue;
        }
        struct wly_hop_tally *hop = hops[to->hop];
        uint64_t ns = step->record.time_ns - from_ns;
        WLY_INVARIANT(ns <= journey->total_ns);
        hop->position_sum += position++;
        if (WLY_RARELY(!hop->clock.varies) && hop->clocked_stream != step->record.stream + 1) {
            note_clock(tally, hop, step->record.stream);
        }
        add_time(&hop->times, ns);
        uint64_t *unknown_span = cell_of(&hop->times.classes, class, 1 + WHYLATE_CAUSE_UNKNOWN);
        hop->times.classes.words[class - hop->times.classes.first]++;
        if (tally->has_ps || wly_hop_has_known_cause(builder, from, to)) {
            add_causes(tally, hop, class, builder, path, from, to);
        } else {
            *unknown_span += ns;
        }
        from = to;
        from_ns += ns;
    }
}

/* Packing a tally, or adding a packed one. */
struct packing {
    struct wly_pack *pack;
    struct wly_tally *tally;
    struct wly_vocabulary *vocabulary;
    struct wly_names *texts;
    WLY_ARRAY(uint32_t) causes; /* our number for each of the packer's */
};

static uint32_t pack_stage(struct packing *packing, uint32_t stage)
{
    bool has_name = !packing->pack->is_unpacking && stage != WLY_NO_STAGE;
    const char *name = has_name ? packing->vocabulary->stages.items[stage].name : NULL;
    wly_pack_text(packing->pack, &name, packing->texts);
    return name ? wly_vocabulary_stage(packing->vocabulary, name) : WLY_NO_STAGE;
}

static void pack_times(struct packing *packing, struct wly_times *times)
{
    struct wly_pack *pack = packing->pack;
    flush_times(times);
    wly_pack_histogram(pack, times->ns);
    wly_pack_histogram(pack, times->ps);
    struct wly_classes theirs = times->classes;
    WLY_PACK(pack, &theirs);
    WLY_ARRAY(uint64_t) words = {0};
    if (!pack->is_unpacking) {
        words.items = times->classes.words;
        words.count = words.capacity = (size_t)theirs.count * theirs.columns;
    }
    WLY_PACK_ARRAY(pack, &words);
    for (size_t at = 0; pack->is_unpacking && at < words.count; at++) {
        size_t word = at / theirs.count;
        word = word && word <= packing->causes.count ? 1 + packing->causes.items[word - 1] : word;
        if (words.items[at]) {
            *cell_of(&times->classes, theirs.first + (uint32_t)(at % theirs.count),
                     (uint32_t)word) += words.items[at];
        }
    }
    free(pack->is_unpacking ? words.items : NULL);
}

static void pack_hop(struct packing *packing, struct wly_hop_tally theirs)
{
    struct wly_pack *pack = packing->pack;
    uint32_t kind = pack_stage(packing, theirs.kind);
    uint32_t from = pack_stage(packing, theirs.from);
    uint32_t to = pack_stage(packing, theirs.to);
    WLY_PACK(pack, &theirs.occurrence);
    WLY_PACK(pack, &theirs.position_sum);
    wly_pack_text(pack, &theirs.clock.name, packing->texts);
    WLY_PACK(pack, &theirs.clock.period_ps);
    WLY_PACK(pack, &theirs.clock.varies);
    WLY_PACK_ARRAY(pack, &theirs.cause_ns);
    if (pack->is_broken) {
        return;
    }
    uint32_t place = place_of_hop(packing->tally, kind, from, to, theirs.occurrence);
    struct wly_hop_tally *hop = packing->tally->hops.items[place];
    pack_times(packing, &hop->times);
    if (pack->is_unpacking) {
        hop->position_sum += theirs.position_sum;
        wly_hop_clock_merge(&hop->clock, theirs.clock);
        for (size_t i = 0; i < WLY_MIN(theirs.cause_ns.count, packing->causes.count); i++) {
            *WLY_AT(&hop->cause_ns, packing->causes.items[i]) += theirs.cause_ns.items[i];
        }
        free(theirs.cause_ns.items);
    }
}

static void pack_troubles(struct packing *packing)
{
    struct wly_pack *pack = packing->pack;
    struct wly_tally *tally = packing->tally;
    for (size_t i = 0; i < WLY_DOUBT_COUNT; i++) {
        struct wly_example example = tally->doubts[i];
        WLY_PACK(pack, &example);
        wly_pack_text(pack, &example.first_stage, packing->texts);
        wly_pack_text(pack, &example.last_stage, packing->texts);
        if (pack->is_unpacking) {
            add_example(&tally->doubts[i], example);
        }
    }
    for (size_t i = 0, count = wly_pack_count(pack, tally->outcomes.count); i < count; i++) {
        struct wly_outcome_tally theirs =
            pack->is_unpacking ? (struct wly_outcome_tally){0} : tally->outcomes.items[i];
        WLY_PACK(pack, &theirs);
        wly_pack_text(pack, &theirs.outcome.last_stage, packing->texts);
        wly_pack_text(pack, &theirs.outcome.drop_reason, packing->texts);
        if (pack->is_unpacking) {
            add_outcome(tally, theirs);
        }
    }
    WLY_PACK_MORE(pack, &tally->unfinished);
    WLY_PACK_MORE(pack, &tally->unexplained_ns);
    wly_pack_histogram(pack, send_returns(tally));
}

void wly_tally_pack(struct wly_pack *pack, struct wly_tally *tally,
                    struct wly_vocabulary *vocabulary, struct wly_names *texts)
{
    struct packing packing = {pack, tally, vocabulary, texts, {0}};
    bool has_ps = tally->has_ps;
    WLY_PACK(pack, &has_ps);
    pack->is_broken |= has_ps != tally->has_ps;
    for (size_t i = 0, count = wly_pack_count(pack, vocabulary->causes.texts.count); i < count;
         i++) {
        const char *name = pack->is_unpacking ? NULL : vocabulary->causes.texts.items[i];
        wly_pack_text(pack, &name, texts);
        *WLY_APPEND(&packing.causes) = wly_names_add(&vocabulary->causes, name ? name : "");
    }
    wly_pack_counts(pack, tally->by_status, WLY_COUNT_OF(tally->by_status));
    wly_pack_counts(pack, tally->flagged, WLY_COUNT_OF(tally->flagged));
    pack_troubles(&packing);
    for (uint32_t i = 0, count = (uint32_t)wly_pack_count(pack, tally->kinds.count); i < count;
         i++) {
        uint32_t kind = pack_stage(&packing, wly_tally_kind(tally, i) ? i : WLY_NO_STAGE);
        if (kind != WLY_NO_STAGE) {
            pack_times(&packing, times_of_kind(tally, kind));
        }
    }
    for (size_t i = 0, count = wly_pack_count(pack, tally->hops.count); i < count; i++) {
        pack_hop(&packing, pack->is_unpacking ? (struct wly_hop_tally){0} : *tally->hops.items[i]);
    }
    free(packing.causes.items);
}

static uint64_t late_threshold(const struct whylate_histogram *totals)
{
    uint64_t median = whylate_histogram_quantile(totals, 0.5);
    /* The faster side's spread, which even a stall that delays a third of a run leaves alone. */
    uint64_t spread = median - whylate_histogram_quantile(totals, 0.25);
    unsigned __int128 threshold =
        median +
        WLY_MAX((unsigned __int128)median, (unsigned __int128)spread * SPREADS_THAT_ARE_LATE);
    return (uint64_t)WLY_MIN(threshold, UINT64_MAX);
}

/* The hop's median, split as its time is in the faster half of the journeys. */
static void find_typical_causes(struct wly_hop_tally *hop, uint32_t median_class,
                                size_t cause_count)
{
    uint64_t *row = wly_allocate(1 + cause_count, sizeof *row);
    wly_classes_sum(&hop->times.classes, 0, median_class, row, 1 + cause_count);
    if (!row[0]) {
        wly_classes_sum(&hop->times.classes, 0, UINT32_MAX, row, 1 + cause_count);
    }
    double all = 0;
    for (size_t cause = 0; cause < cause_count; cause++) {
        all += (double)row[1 + cause];
    }
    for (size_t cause = 0; cause < cause_count; cause++) {
        *WLY_AT(&hop->typical_cause_spans, cause) =
            all > 0 ? (double)hop->typical_span * ((double)row[1 + cause] / all) : 0;
    }
    free(row);
}

void wly_tally_find_typical(struct wly_tally *tally, const struct whylate_explain_options *options)
{
    tally->late_span =
        wly_span(options->late_ns, options->late_ps ? options->late_ps : options->late_ns * 1000,
                 tally->has_ps);
    for (size_t i = 0; i < tally->kinds.count; i++) {
        struct wly_kind_tally *kind = &tally->kinds.items[i];
        flush_times(&kind->times);
        if (kind->times.ns) {
            const struct whylate_histogram *spans = wly_spans_of(tally, &kind->times);
            kind->typical_ns = whylate_histogram_quantile(kind->times.ns, 0.5);
            kind->typical_span = whylate_histogram_quantile(spans, 0.5);
            kind->late_span = tally->late_span ? tally->late_span : late_threshold(spans);
        }
    }
    for (size_t i = 0; i < tally->hops.count; i++) {
        struct wly_hop_tally *hop = tally->hops.items[i];
        const struct wly_kind_tally *kind = wly_tally_kind(tally, hop->kind);
        flush_times(&hop->times);
        if (kind) {
            uint64_t journeys = whylate_histogram_count(kind->times.ns);
            hop->typical_ns = whylate_histogram_quantile(hop->times.ns, 0.5);
            hop->typical_span = whylate_histogram_quantile(wly_spans_of(tally, &hop->times), 0.5);
            /* Of two paths that half take each, the median is on the quicker. */
            hop->usual_count =
                (2 * whylate_histogram_count(hop->times.ns) + journeys - 1) / (2 * journeys);
            find_typical_causes(hop, wly_class_of(kind->typical_span),
                                tally->vocabulary->causes.texts.count);
        }
    }
}
