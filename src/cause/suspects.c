#include "cause/suspects.h"

/* About the way back of a credit, through a synchronizer. */
#define LAG_CYCLES 8.0

/* Shorter waits are any pipeline's, and then those that end together by chance. */
#define LEAST_CYCLES 5.0
#define LEAST_TELLING_CYCLES 16.0

/* Of the transactions that left by an output, this many before the wait began and as many after. */
#define NEAR_PASSAGES 64U

/* A waveform does not name what passes a module, so its stalls are sought along a line of them. */
#define MOST_MODULES 8

/* Of one wait, in each direction. */
#define MOST_PARTS 64U

struct search {
    const struct wly_link_history *history;
    const struct wly_hold *wait;
    double ns, cycle_ns;
    double begun_ns, ending_ns; /* its first quarter ends, and its last begins */

    /* Of one output. */
    bool is_channel;
    const struct wly_hold *best;
    struct wly_hold best_whole;
    double best_ns;
    double longest_early_ns; /* of the holds in its unit that ended between those two times */
};

typedef void hold_visitor(struct search *search, const struct wly_hold *hold);

static bool is_part_of(const struct wly_hold *hold, const struct wly_hold *whole)
{
    return hold->id == whole->id &&
           ((double)(hold->until_ticks - hold->since_ticks) < LEAST_CYCLES ||
            (hold->cause == whole->cause && hold->on == whole->on &&
             hold->activity == whole->activity));
}

/* A head's wait is recorded in parts when its unit takes something else meanwhile, as a credit. */
static struct wly_hold whole_of(const struct wly_link_history *history, const struct wly_hold *hold)
{
    const struct wly_link_past *link = wly_link_past_of(history, hold->stream, hold->link);
    struct wly_hold whole = *hold;
    if (!link || !hold->has_id || hold->link == hold->on) {
        return whole;
    }
    const struct wly_hold *parts = link->stalls.all.items;
    const size_t next = WLY_FIRST_PAST(&link->stalls.all, until_ns, hold->since_ns);
    for (size_t i = next; i-- > 0 && next - i <= MOST_PARTS && is_part_of(&parts[i], hold);) {
        whole.since_ns = parts[i].since_ns;
        whole.since_ticks = parts[i].since_ticks;
    }
    for (size_t i = next;
         i < link->stalls.all.count && i - next <= MOST_PARTS && is_part_of(&parts[i], hold); i++) {
        whole.until_ns = parts[i].until_ns;
        whole.until_ticks = parts[i].until_ticks;
        whole.is_open = parts[i].is_open;
    }
    return whole.since_ticks <= hold->since_ticks && whole.until_ticks >= hold->until_ticks ? whole
                                                                                            : *hold;
}

static bool is_telling(const struct search *search)
{
    const double lag_ns = WLY_MAX(search->ns / 8, LAG_CYCLES * search->cycle_ns);
    return search->ns >= LEAST_TELLING_CYCLES * search->cycle_ns &&
           2 * search->best_ns >= search->ns &&
           search->best_whole.until_ns + lag_ns >= search->wait->until_ns;
}

/* The nearest are visited first, and the first that is telling stays. */
static void find_best(struct search *search, const struct wly_hold *hold)
{
    const struct wly_hold *wait = search->wait;
    const struct wly_hold whole = whole_of(search->history, hold);
    const double ns = wly_hold_overlap_ns(&whole, wait->since_ns, wait->until_ns);
    /* Only wires pass a change on within the edge. */
    const bool ended_first = whole.is_open || wait->is_open
                                 ? whole.is_open && wait->is_open
                                 : whole.until_ns < wait->until_ns ||
                                       (search->is_channel && whole.until_ns == wait->until_ns);
    const bool is_better = !search->best || (!is_telling(search) && ns > search->best_ns);
    if (ended_first && whole.until_ns >= search->ending_ns && 4 * ns >= search->ns && is_better &&
        !wly_is_one_unit(search->history, hold->stream, wait->stream)) {
        search->best = hold;
        search->best_whole = whole;
        search->best_ns = ns;
    }
}

static void find_early(struct search *search, const struct wly_hold *hold)
{
    if (hold->stream == search->best->stream && hold->id != search->best->id &&
        hold->until_ns > search->begun_ns && hold->until_ns < search->ending_ns) {
        search->longest_early_ns = WLY_MAX(search->longest_early_ns, wly_hold_ns(hold));
    }
}

static void visit_holds(struct search *search, const struct wly_holds *holds, hold_visitor *visit)
{
    const struct wly_hold *wait = search->wait;
    for (size_t i = WLY_FIRST_PAST(&holds->all, until_ns, wait->since_ns);
         i < holds->all.count && (wait->is_open || holds->all.items[i].until_ns <= wait->until_ns);
         i++) {
        visit(search, &holds->all.items[i]);
    }
}

/* The passages from `*first` up to the result are those near the wait's beginning. */
static size_t near_passages(const struct search *search, const struct wly_link_past *output,
                            size_t *first)
{
    const size_t next = WLY_FIRST_PAST(&output->passages, time_ns, search->wait->since_ns);
    *first = next - WLY_MIN(next, NEAR_PASSAGES);
    const size_t end = WLY_FIRST_PAST(&output->passages, time_ns, search->wait->until_ns);
    return WLY_MIN(next + NEAR_PASSAGES, end);
}

static const struct wly_link_past *only_output_after(const struct wly_link_history *history,
                                                     const struct wly_link_past *link)
{
    const struct wly_link_past *only = NULL;
    size_t count = 0;
    for (size_t i = 0; link->receiver && i < history->links.count; i++) {
        if (wly_is_output_of(history, history->links.items[i], link->receiver - 1)) {
            only = history->links.items[i];
            count++;
        }
    }
    return count == 1 ? only : NULL;
}

static void visit_output(struct search *search, const struct wly_link_past *output,
                         hold_visitor *visit)
{
    visit_holds(search, &output->stalls, visit);
    visit_holds(search, &output->stays, visit);
    size_t i;
    for (const size_t end = near_passages(search, output, &i); i < end; i++) {
        const struct wly_hold *hold = wly_longest_hold_of(search->history, search->wait->stream,
                                                          output->passages.items[i].id);
        if (hold && hold->since_ns >= output->passages.items[i].time_ns) {
            visit(search, hold);
        }
    }
    const struct wly_link_past *link = output;
    for (int modules = 0; output->is_channel && modules < MOST_MODULES &&
                          (link = only_output_after(search->history, link)) &&
                          !wly_is_output_of(search->history, link, search->wait->stream);
         modules++) {
        visit_holds(search, &link->stalls, visit);
    }
}

/* A pipeline that is longer than the wait lets something go at any time, so the hold must stand out
 * from the others. But a request that is passed on and answered lies within the wait. */
static bool has_suspect(struct search *search, const struct wly_link_past *output)
{
    search->is_channel = output->is_channel;
    search->best = NULL;
    search->longest_early_ns = 0;
    visit_output(search, output, find_best);
    if (!search->best) {
        return false;
    }
    visit_output(search, output, find_early);
    const struct wly_hold *hold = &search->best_whole;
    return wly_hold_ns(hold) > 2 * search->longest_early_ns ||
           (search->wait->link == WLY_NO_LINK && hold->since_ns >= search->wait->since_ns);
}

/* The first of them after the wait has well begun, if that came at its very end. */
static const struct wly_passage *closing_passage(const struct search *search,
                                                 const struct wly_passages *passages)
{
    const size_t i = WLY_FIRST_PAST(passages, time_ns, search->begun_ns);
    const struct wly_passage *passage = i < passages->count ? &passages->items[i] : NULL;
    return passage && passage->time_ns <= search->wait->until_ns &&
                   passage->time_ns + LEAST_CYCLES * search->cycle_ns > search->wait->until_ns
               ? passage
               : NULL;
}

/* Whether `input` ended the wait with a credit, or with the response to what `output` was sent. One
 * that the unit had left waiting is no reason. */
static bool has_signalled(const struct search *search, const struct wly_link_past *input,
                          const struct wly_link_past *output)
{
    const struct wly_hold *wait = search->wait;
    const struct wly_holds *stalls = &input->stalls;
    const size_t next = WLY_FIRST_PAST(&stalls->all, until_ns, search->begun_ns);
    if (next < stalls->all.count &&
        stalls->all.items[next].since_ns + LEAST_CYCLES * search->cycle_ns <= wait->until_ns) {
        return false;
    }
    if (closing_passage(search, &input->signals)) {
        return input->sender && output->receiver &&
               wly_is_one_unit(search->history, input->sender - 1, output->receiver - 1);
    }
    const struct wly_passage *response = closing_passage(search, &input->passages);
    size_t i;
    for (const size_t end = near_passages(search, output, &i); response && i < end; i++) {
        if (output->passages.items[i].id == response->id &&
            output->passages.items[i].time_ns <= search->begun_ns) {
            return true;
        }
    }
    return false;
}

static bool was_signalled(const struct search *search, const struct wly_link_past *output)
{
    const struct wly_link_history *history = search->history;
    for (size_t i = 0; i < history->links.count; i++) {
        const struct wly_link_past *input = history->links.items[i];
        if (input->receiver &&
            wly_is_one_unit(history, input->receiver - 1, search->wait->stream) &&
            input->number != search->wait->link && has_signalled(search, input, output)) {
            return true;
        }
    }
    return false;
}

struct wly_suspects wly_find_suspects(const struct wly_link_history *history,
                                      const struct wly_hold *hold)
{
    struct wly_suspects suspects = {0};
    const struct wly_hold whole = whole_of(history, hold);
    const struct wly_hold *wait = &whole;
    const double cycles = (double)(wait->until_ticks - wait->since_ticks);
    if (cycles < (wait->cause == WLY_WAIT_ARBITRATION ? LEAST_TELLING_CYCLES : LEAST_CYCLES)) {
        return suspects;
    }
    const double ns = wly_hold_ns(wait);
    struct search search = {
        .history = history,
        .wait = wait,
        .ns = ns,
        .cycle_ns = ns / cycles,
        .begun_ns = wait->since_ns + ns / 4,
        .ending_ns = wait->until_ns - WLY_MAX(ns / 4, LAG_CYCLES * ns / cycles),
    };
    for (size_t i = 0; i < history->links.count; i++) {
        const struct wly_link_past *output = history->links.items[i];
        if (!wly_is_output_of(history, output, wait->stream)) {
            continue;
        }
        suspects.output_count++;
        if (has_suspect(&search, output)) {
            *WLY_APPEND(&suspects.all) = (struct wly_suspect){search.best, is_telling(&search)};
        }
        suspects.was_signalled =
            suspects.was_signalled ||
            (!wait->is_open && cycles >= LEAST_TELLING_CYCLES && was_signalled(&search, output));
    }
    return suspects;
}
