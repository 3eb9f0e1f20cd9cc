#include "present/rows.h"

#include <math.h>

#include "base/waits.h"
#include "present/spans.h"

/* A brief picture folds nothing of a journey this short. */
#define HOPS_NEVER_FOLDED 6

/* Otherwise a hop matters if it has this part of the total, or of the excess. */
#define NOTABLE_PART 0.1

/* Neighbouring hops that are shown or folded together. */
struct piece {
    size_t first, count;
    struct whylate_hop sum;
    bool is_shown;
};

struct pieces {
    WLY_ARRAY(struct piece) all;
};

const struct whylate_cause_time *wly_main_cause(const struct whylate_hop *hop)
{
    const struct whylate_cause_time *largest = NULL;
    for (uint32_t i = 0; i < hop->cause_count; i++) {
        const struct whylate_cause_time *cause = &hop->causes[i];
        largest = !largest || cause->ns + cause->ps > largest->ns + largest->ps ? cause : largest;
    }
    return largest && largest->cause != WHYLATE_CAUSE_UNKNOWN ? largest : NULL;
}

static void add_hop(struct whylate_hop *sum, const struct whylate_hop *hop)
{
    const struct whylate_cause_time *cause = wly_main_cause(hop);
    const struct whylate_cause_time *known = wly_main_cause(sum);
    if (cause && (!known || cause->ns + cause->ps > known->ns + known->ps)) {
        sum->causes = hop->causes;
        sum->cause_count = hop->cause_count;
    }
    sum->to = hop->to;
    sum->to_record = hop->to_record;
    sum->ns += hop->ns;
    sum->ps += hop->ps;
    sum->typical_ns = (sum->is_rare ? 0 : sum->typical_ns) + (hop->is_rare ? 0 : hop->typical_ns);
    sum->typical_ps = (sum->is_rare ? 0 : sum->typical_ps) + (hop->is_rare ? 0 : hop->typical_ps);
    sum->is_rare &= hop->is_rare;
}

static bool is_blamed(const struct whylate_journey *journey, const struct whylate_hop *hop)
{
    const struct whylate_verdict *verdict = &journey->verdict;
    return hop == verdict->hop ||
           (wly_blames_turns(verdict) && hop->number == verdict->hop->number);
}

static enum wly_link_step link_step_at(const struct wly_analysis *analysis,
                                       const struct whylate_record *record)
{
    return wly_link_step_of(whylate_reader_event(analysis->reader, record->event));
}

/* How many hops a passage through a FIFO has from `first` on: 1 if it is none, or is blamed. */
static size_t passage_length(const struct wly_analysis *analysis,
                             const struct whylate_journey *journey, size_t first)
{
    const struct whylate_hop *hops = journey->hops;
    if (link_step_at(analysis, hops[first].from_record) != WLY_LINK_ENTERED) {
        return 1;
    }
    for (size_t last = first; !is_blamed(journey, &hops[last]); last++) {
        if (last + 1 == journey->hop_count ||
            link_step_at(analysis, hops[last].to_record) != WLY_LINK_INSIDE) {
            return last + 1 - first;
        }
    }
    return 1;
}

/* From one link into the next at the same edge. */
static bool is_handed_on(const struct wly_analysis *analysis, const struct whylate_hop *hop)
{
    return !hop->ns && !hop->ps && link_step_at(analysis, hop->from_record) == WLY_LINK_LEFT &&
           link_step_at(analysis, hop->to_record) == WLY_LINK_ENTERED;
}

static struct pieces pieces_of(const struct wly_analysis *analysis,
                               const struct whylate_journey *journey, bool is_brief)
{
    struct pieces pieces = {0};
    for (size_t first = 0, count; first < journey->hop_count; first += count) {
        const struct whylate_hop *hop = &journey->hops[first];
        count = is_brief ? passage_length(analysis, journey, first) : 1;
        if (is_brief && is_handed_on(analysis, hop) && !is_blamed(journey, hop)) {
            continue;
        }
        struct piece *piece = WLY_APPEND(&pieces.all);
        *piece = (struct piece){first, count, *hop, is_blamed(journey, hop)};
        for (size_t i = 1; i < count; i++) {
            add_hop(&piece->sum, &hop[i]);
        }
    }
    return pieces;
}

static bool matters(const struct whylate_summary *summary, const struct whylate_journey *journey,
                    const struct whylate_hop *hop)
{
    double total = (double)wly_span_from(summary, journey->total_ns, journey->total_ps);
    double excess =
        total - (double)wly_span_from(summary, journey->typical_ns, journey->typical_ps);
    double span = (double)wly_span_from(summary, hop->ns, hop->ps);
    double typical =
        hop->is_rare ? 0 : (double)wly_span_from(summary, hop->typical_ns, hop->typical_ps);
    return span >= NOTABLE_PART * total ||
           (excess >= NOTABLE_PART * total && span - typical >= NOTABLE_PART * excess);
}

static int longest_first(const void *left, const void *right)
{
    const struct piece *a = *(const struct piece *const *)left;
    const struct piece *b = *(const struct piece *const *)right;
    int order = WLY_COMPARE(b->sum.ps, a->sum.ps);
    order = order ? order : WLY_COMPARE(b->sum.ns, a->sum.ns);
    return order ? order : WLY_COMPARE(a, b);
}

static void choose_shown(struct pieces *pieces, const struct whylate_summary *summary,
                         const struct whylate_journey *journey, struct wly_row_options options)
{
    size_t count = pieces->all.count;
    struct piece **order = wly_allocate(count, sizeof(void *));
    for (size_t i = 0; i < count; i++) {
        order[i] = &pieces->all.items[i];
    }
    qsort(order, count, sizeof(void *), longest_first);
    size_t shown = 0;
    double folded = 0;
    for (size_t i = 0; i < count; i++) {
        const struct whylate_hop *sum = &order[i]->sum;
        order[i]->is_shown |=
            shown < options.limit &&
            (!options.is_brief || count <= HOPS_NEVER_FOLDED || matters(summary, journey, sum));
        shown += order[i]->is_shown;
        folded += order[i]->is_shown ? 0 : (double)wly_span_from(summary, sum->ns, sum->ps);
    }
    /* Twenty equal hops have a twentieth each, and yet they are where the time went. */
    double half = (double)wly_span_from(summary, journey->total_ns, journey->total_ps) / 2;
    for (size_t i = 0;
         i < count && folded > half && shown < WLY_MIN(options.limit, HOPS_NEVER_FOLDED); i++) {
        if (!order[i]->is_shown) {
            order[i]->is_shown = true;
            shown++;
            folded -= (double)wly_span_from(summary, order[i]->sum.ns, order[i]->sum.ps);
        }
    }
    free(order);
}

static void place_pieces(struct wly_journey_rows *rows, const struct whylate_journey *journey,
                         const struct pieces *pieces, bool joins_turns)
{
    size_t open_fold = WLY_NO_ROW;
    for (size_t i = 0; i < pieces->all.count; i++) {
        const struct piece *piece = &pieces->all.items[i];
        bool is_blamed_piece = joins_turns ? is_blamed(journey, &journey->hops[piece->first])
                                           : &journey->hops[piece->first] == journey->verdict.hop;
        size_t place = is_blamed_piece ? rows->blamed : piece->is_shown ? WLY_NO_ROW : open_fold;
        if (place == WLY_NO_ROW) {
            place = rows->all.count;
            *WLY_APPEND(&rows->all) = (struct wly_journey_row){.sum = piece->sum};
            open_fold = piece->is_shown ? WLY_NO_ROW : place;
        } else {
            add_hop(&rows->all.items[place].sum, &piece->sum);
            rows->all.items[place].kind = is_blamed_piece ? WLY_ROW_TURNS : WLY_ROW_FOLD;
        }
        rows->blamed = is_blamed_piece ? place : rows->blamed;
        rows->all.items[place].hop_count += piece->count;
        for (size_t hop = piece->first; hop < piece->first + piece->count; hop++) {
            rows->row_of_hop[hop] = place;
        }
    }
    if (rows->blamed != WLY_NO_ROW) {
        rows->all.items[rows->blamed].sum.typical_ns = journey->verdict.hop->typical_ns;
        rows->all.items[rows->blamed].sum.typical_ps = journey->verdict.hop->typical_ps;
    }
}

static char *name_of(const struct wly_journey_row *row, const struct wly_short_names *names)
{
    if (row->kind == WLY_ROW_FOLD) {
        return wly_format_text("%s other hops", wly_count(row->hop_count).text);
    }
    char *hop = wly_short_name(names, row->sum.from, row->sum.to);
    if (row->kind == WLY_ROW_HOP) {
        return hop;
    }
    char *name = wly_format_text("%s, %s times", hop, wly_count(row->hop_count).text);
    free(hop);
    return name;
}

static void name_rows_and_lanes(struct wly_journey_rows *rows, const struct wly_analysis *analysis,
                                const struct whylate_journey *journey, size_t room)
{
    struct wly_short_names names = {.room = room};
    for (size_t i = 0; i < rows->all.count; i++) {
        if (rows->all.items[i].kind != WLY_ROW_FOLD) {
            wly_short_names_add(&names, rows->all.items[i].sum.from, rows->all.items[i].sum.to);
        }
    }
    wly_chain_lanes_add_names(journey, &names);
    wly_short_names_shorten(&names);
    for (size_t i = 0; i < rows->all.count; i++) {
        rows->all.items[i].name = name_of(&rows->all.items[i], &names);
    }
    rows->lanes = wly_chain_lanes_of(analysis, journey, &names);
    rows->note = names.note;
    names.note = NULL;
    wly_short_names_free(&names);
}

/* The axis reaches back to a step that began before the message, but by no more than its length. A
 * message that is stuck waits after its last stage, so its lanes come last and lengthen the axis.
 */
static void place_lanes(struct wly_journey_rows *rows, const struct whylate_summary *summary,
                        const struct whylate_journey *journey)
{
    bool is_stuck = journey->chain_count && journey->chain->is_open;
    rows->rows_before_lanes =
        is_stuck || rows->blamed == WLY_NO_ROW ? rows->all.count : rows->blamed + 1;
    rows->high = fmax((double)wly_span_from(summary, journey->total_ns, journey->total_ps), 1);
    for (size_t i = 0; is_stuck && i < rows->lanes.all.count; i++) {
        rows->high = fmax(rows->high, rows->lanes.all.items[i].end);
    }
    for (size_t i = 0; i < rows->lanes.all.count; i++) {
        rows->low = fmax(fmin(rows->low, rows->lanes.all.items[i].start), -rows->high);
    }
}

struct wly_journey_rows wly_journey_rows_of(const struct wly_analysis *analysis,
                                            const struct whylate_journey *journey,
                                            struct wly_row_options options)
{
    struct wly_journey_rows rows = {.row_of_hop = wly_allocate(journey->hop_count, sizeof(size_t)),
                                    .blamed = WLY_NO_ROW};
    for (size_t i = 0; i < journey->hop_count; i++) {
        rows.row_of_hop[i] = WLY_NO_ROW;
    }
    struct pieces pieces = pieces_of(analysis, journey, options.is_brief);
    choose_shown(&pieces, analysis->summary, journey, options);
    place_pieces(&rows, journey, &pieces, options.limit != SIZE_MAX);
    free(pieces.all.items);
    name_rows_and_lanes(&rows, analysis, journey, options.name_room);
    place_lanes(&rows, analysis->summary, journey);
    return rows;
}

void wly_journey_rows_free(struct wly_journey_rows *rows)
{
    for (size_t i = 0; i < rows->all.count; i++) {
        free(rows->all.items[i].name);
    }
    free(rows->all.items);
    free(rows->row_of_hop);
    free(rows->note);
    wly_chain_lanes_free(&rows->lanes);
}
