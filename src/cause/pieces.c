#include "cause/pieces.h"

#include "format/evidence.h"

/* A block this short may well end before the collector looks. */
#define SHORT_BLOCK_NS 2000000U
#define LEAST_SIGHTS 3U

/* Work is named only if an eighth of it was sampled, and that three times. */
#define LEAST_SAMPLED_PART 8U
#define LEAST_SAMPLED_NS 600000U

/* A loop of short system calls is sampled between them, at least once in so many periods. */
#define PERIODS_OF_SHORT_CALLS 8U

/* What is known of a piece besides what it says in the end. */
struct clue {
    const struct wly_waking *waking; /* that ended it; may be NULL */
    bool is_short;                   /* its whole block */
    bool lends;                      /* its sight to neighbours that have none */
};

struct cutting {
    struct wly_pieces pieces;
    WLY_ARRAY(struct clue) clues; /* one for each */
};

static void add_piece(struct cutting *cutting, struct wly_piece piece, struct clue clue)
{
    *WLY_APPEND(&cutting->pieces.all) = piece;
    *WLY_APPEND(&cutting->clues) = clue;
}

static const struct wly_waking *waking_of(const struct wly_thread_history *thread, size_t span)
{
    /* The wait for a CPU that may follow a block is an estimate, so the waking may lie in it. */
    bool is_cut_short = span + 1 < thread->spans.count &&
                        thread->spans.items[span + 1].state != WHYLATE_STATE_RUNNING;
    size_t at = WLY_FIRST_AFTER(&thread->wakings, thread->spans.items[span].time_ns);
    return at < thread->wakings.count &&
                   thread->wakings.items[at].time_ns <= wly_span_end_ns(thread, span + is_cut_short)
               ? &thread->wakings.items[at]
               : NULL;
}

/* A snapshot speaks for its block until the next one, and the first also for the time before. */
static void cut_block(const struct wly_thread_history *thread, const struct wly_interval *part,
                      struct cutting *cutting)
{
    size_t span = wly_span_at(thread, part->start_ns);
    uint64_t start_ns = thread->spans.items[span].time_ns;
    uint64_t end_ns = wly_span_end_ns(thread, span);
    size_t first = WLY_FIRST_AFTER(&thread->snapshots, start_ns - (start_ns > 0));
    size_t end = WLY_FIRST_AFTER(&thread->snapshots, end_ns);
    size_t at = WLY_MAX(WLY_FIRST_AFTER(&thread->snapshots, part->start_ns), first + 1) - 1;
    struct clue clue = {waking_of(thread, span), end_ns - start_ns <= SHORT_BLOCK_NS, false};
    for (uint64_t since_ns = part->start_ns; since_ns < part->end_ns; at++) {
        const struct wly_sight *sight = at < end ? &thread->snapshots.items[at] : NULL;
        uint64_t until_ns = sight && at + 1 < end ? sight[1].time_ns : end_ns;
        until_ns = WLY_MIN(WLY_MAX(until_ns, since_ns), part->end_ns);
        uint32_t holder = sight ? sight->holder : 0;
        add_piece(cutting,
                  (struct wly_piece){since_ns, until_ns - since_ns, part->weight, sight,
                                     holder ? WHYLATE_TIE_HOLDER : WHYLATE_TIE_NONE, holder},
                  clue);
        since_ns = until_ns;
    }
}

/* Each short piece without a sight takes that of the nearest lender, if that is at most `reach`
 * times its own length away. 0 sets no limit. */
static void lend_sights(struct cutting *cutting, uint64_t reach)
{
    struct wly_piece *pieces = cutting->pieces.all.items;
    size_t count = cutting->pieces.all.count;
    const struct wly_piece *before = NULL;
    for (size_t i = 0, next = 0; i < count; i++) {
        before = cutting->clues.items[i].lends ? &pieces[i] : before;
        while (next < count && (next < i || !cutting->clues.items[next].lends)) {
            next++;
        }
        if (pieces[i].sight || !cutting->clues.items[i].is_short) {
            continue;
        }
        uint64_t back_ns = before ? pieces[i].start_ns - before->start_ns : UINT64_MAX;
        uint64_t ahead_ns = next < count ? pieces[next].start_ns - pieces[i].start_ns : UINT64_MAX;
        if (before && back_ns <= ahead_ns && (!reach || back_ns / reach <= before->ns)) {
            pieces[i].sight = before->sight;
        } else if (next < count && (!reach || ahead_ns / reach <= pieces[next].ns)) {
            pieces[i].sight = pieces[next].sight;
        }
    }
}

/* Short blocks are too many to see, so those that were seen speak for those that were missed.
 * Glimpses are taken at random, where other snapshots favour the longer blocks. */
static void estimate_short_blocks(struct cutting *cutting)
{
    for (int takes_any = 0; takes_any < 2; takes_any++) {
        size_t lenders = 0;
        const struct wly_sight *last = NULL;
        for (size_t i = 0; i < cutting->clues.count; i++) {
            struct clue *clue = &cutting->clues.items[i];
            const struct wly_sight *sight = cutting->pieces.all.items[i].sight;
            clue->lends = clue->is_short && sight && (sight->ns || takes_any);
            lenders += clue->lends && sight != last;
            last = sight;
        }
        if (lenders >= LEAST_SIGHTS) {
            lend_sights(cutting, 0);
            return;
        }
    }
}

static bool is_same_wait(const struct wly_sight *a, const struct wly_sight *b)
{
    return wly_is_same_place(a, b) && a->on == b->on;
}

/* A timed wait for a lock is a series of blocks. Those that were missed, between two that were seen
 * with the same holder, are that wait too if the thread did nothing else. */
static void fill_in_renewed_waits(struct wly_pieces *pieces)
{
    struct wly_piece *seen = NULL;
    for (size_t i = 0; i < pieces->all.count; i++) {
        struct wly_piece *piece = &pieces->all.items[i];
        if (seen && piece->start_ns > piece[-1].start_ns + piece[-1].ns + WLY_RENEWAL_NS) {
            seen = NULL;
        }
        if (!piece->sight) {
            continue;
        }
        bool is_renewed =
            seen && seen->tid == piece->tid && is_same_wait(seen->sight, piece->sight);
        while (is_renewed && ++seen < piece) {
            seen->sight = piece->sight;
            seen->tie = piece->tie;
            seen->tid = piece->tid;
        }
        seen = piece->tie == WHYLATE_TIE_HOLDER ? piece : NULL;
    }
}

/* Whoever happens to complete a disk's work, or to signal a sleeper, was not waited for. */
static bool may_have_a_waker(const struct wly_sight *sight)
{
    enum wly_wait sort = sight ? wly_wait_of(sight->call, sight->on, false) : WLY_WAITS_OTHERWISE;
    return sort != WLY_WAITS_FOR_TIME && sort != WLY_WAITS_FOR_STORAGE;
}

/* Whether it was seen at something other than waiting for input, for nine tenths of the piece. */
static bool was_occupied(const struct wly_thread_history *thread, const struct wly_piece *piece)
{
    uint64_t end_ns = piece->start_ns + piece->ns;
    uint64_t occupied_ns = 0;
    for (size_t i = wly_span_at(thread, piece->start_ns);
         i < thread->spans.count && thread->spans.items[i].time_ns < end_ns; i++) {
        const struct wly_span *span = &thread->spans.items[i];
        bool is_occupied = span->state != WHYLATE_STATE_UNKNOWN;
        if (span->state == WHYLATE_STATE_BLOCKED) {
            size_t after = WLY_FIRST_AFTER(&thread->snapshots, wly_span_end_ns(thread, i));
            const struct wly_sight *sight = after ? &thread->snapshots.items[after - 1] : NULL;
            enum wly_wait sort = sight && sight->time_ns >= span->time_ns
                                     ? wly_wait_of(sight->call, sight->on, sight->holder)
                                     : WLY_WAITS_FOR_ANYTHING;
            is_occupied = sort != WLY_WAITS_FOR_INPUT && sort != WLY_WAITS_FOR_ANYTHING;
        }
        occupied_ns += is_occupied ? wly_overlap_ns(piece->start_ns, end_ns, span->time_ns,
                                                    wly_span_end_ns(thread, i))
                                   : 0;
    }
    return piece->ns - occupied_ns <= piece->ns / WLY_REAL_PART;
}

/* A condition wakes its waiters also for what they do not want, and they wait again:
 *
 *     waiter   ── wait ──│── wait ──│── wait ──│
 *     woken by           b          b          c        all three were for c, if c was occupied
 *
 * If c was idle meanwhile, it got its work only after b's was done, and b counts. */
static bool was_woken_in_vain(const struct wly_piece *piece, const struct wly_sight *series,
                              const struct wly_thread_history *last_waker)
{
    const struct wly_sight *sight = piece->sight ? piece->sight : series;
    return series && series->on && last_waker &&
           strncmp(series->on, WLY_ON_A_CONDITION, strlen(WLY_ON_A_CONDITION)) == 0 &&
           is_same_wait(sight, series) && was_occupied(last_waker, piece);
}

/* A wait that runs out, or is woken in vain, and is renewed counts towards whoever ends the last of
 * the series. */
static void find_wakers(const struct wly_history *history, uint32_t input, struct cutting *cutting)
{
    const struct wly_waking *waking = NULL;
    const struct wly_sight *series = NULL; /* NULL while none of it has been seen */
    for (size_t i = cutting->clues.count; i-- > 0;) {
        struct wly_piece *piece = &cutting->pieces.all.items[i];
        const struct wly_sight *sight = piece->sight;
        if (cutting->clues.items[i].waking) {
            if (!waking || !was_woken_in_vain(piece, series,
                                              wly_history_thread(history, input, waking->waker))) {
                waking = cutting->clues.items[i].waking;
                series = NULL;
            }
        } else if (sight ? series && !is_same_wait(sight, series) : !series) {
            waking = NULL;
        }
        series = sight ? sight : series;
        waking = waking && may_have_a_waker(sight) ? waking : NULL;
        if (waking && !piece->tie) {
            piece->tie = WHYLATE_TIE_WAKER;
            piece->tid = waking->waker;
        }
    }
}

struct wly_pieces wly_cut_waits(const struct wly_history *history,
                                const struct wly_thread_history *thread,
                                const struct wly_intervals *times)
{
    struct cutting cutting = {0};
    struct wly_intervals blocks = wly_intervals_in_state(times, thread, WHYLATE_STATE_BLOCKED);
    for (size_t i = 0; i < blocks.all.count; i++) {
        cut_block(thread, &blocks.all.items[i], &cutting);
    }
    fill_in_renewed_waits(&cutting.pieces);
    estimate_short_blocks(&cutting);
    find_wakers(history, thread->input, &cutting);
    free(blocks.all.items);
    free(cutting.clues.items);
    return cutting.pieces;
}

struct wly_pieces wly_cut_work(const struct wly_thread_history *thread,
                               const struct wly_intervals *times, uint64_t running_ns)
{
    struct cutting cutting = {0};
    uint64_t sampled_ns = 0;
    for (size_t n = 0; n < times->all.count; n++) {
        const struct wly_interval *interval = &times->all.items[n];
        for (size_t i = WLY_FIRST_AFTER(&thread->samples, interval->start_ns);
             i < thread->samples.count && thread->samples.items[i].time_ns <= interval->end_ns;
             i++) {
            const struct wly_sight *sample = &thread->samples.items[i];
            bool is_given = !sample->call; /* see WLY_UNSAMPLED */
            sampled_ns += sample->ns;
            add_piece(&cutting,
                      (struct wly_piece){.start_ns = sample->time_ns,
                                         .ns = sample->ns,
                                         .weight = interval->weight,
                                         .sight = is_given ? sample : NULL},
                      (struct clue){.is_short = true, .lends = is_given});
        }
    }
    lend_sights(&cutting, PERIODS_OF_SHORT_CALLS);
    free(cutting.clues.items);
    if (sampled_ns < WLY_MAX(LEAST_SAMPLED_NS, running_ns / LEAST_SAMPLED_PART)) {
        cutting.pieces.all.count = 0;
    }
    return cutting.pieces;
}

struct wly_ballot wly_count_places(const struct wly_pieces *pieces)
{
    struct wly_ballot places = {0};
    for (size_t i = 0; i < pieces->all.count; i++) {
        const struct wly_piece *piece = &pieces->all.items[i];
        if (piece->sight) {
            wly_vote(&places, wly_key_of_place(piece->sight), 0, piece->sight, piece->ns,
                     piece->weight);
        }
    }
    wly_ballot_count(&places);
    return places;
}

void wly_place_step(struct whylate_step *step, const struct wly_pieces *pieces,
                    const struct wly_sight *sight)
{
    for (int is_by_stack = 0; is_by_stack < 2; is_by_stack++) {
        struct wly_ballot ballot = {0};
        for (size_t i = 0; i < pieces->all.count; i++) {
            const struct wly_sight *each = pieces->all.items[i].sight;
            if (each && wly_is_same_place(each, sight) && (!is_by_stack || each->on == sight->on)) {
                wly_vote(&ballot, (uintptr_t)(is_by_stack ? each->stack : each->on), 0, each,
                         pieces->all.items[i].ns, 1);
            }
        }
        struct wly_candidate winner = wly_ballot_count(&ballot);
        sight = winner.item ? winner.item : sight;
        if (!is_by_stack && ballot.total_ns - winner.ns > ballot.total_ns / WLY_REAL_PART) {
            step->also_on = (uint32_t)ballot.candidates.count - 1;
        }
        wly_ballot_free(&ballot);
    }
    step->function = sight->function;
    step->file = sight->file;
    step->line = sight->line;
    step->call = sight->call;
    step->on = sight->on;
    step->stack = sight->stack;
}
