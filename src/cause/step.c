#include "cause/step.h"

#define MAX_SHARES 5U

/* A place is named only if it was seen to take an eighth of the state's time. One glimpse of the
 * code around a long system call says nothing of where the time went. */
#define LEAST_SEEN_PART 8U
#define LEAST_SAMPLED_NS 600000U /* three samples */

/* Once other waits take a tenth of the blocked time, the named one is given only its own. */
#define LEAST_OTHER_PART 10U

/* A block this short may well end before the collector looks. */
#define SHORT_BLOCK_NS 2000000U
#define LEAST_SIGHTS 3U

void *wly_step_store_copy(struct wly_step_store *store, const void *memory, size_t bytes)
{
    return bytes ? *WLY_APPEND(&store->blocks) = wly_copy(memory, bytes) : NULL;
}

void wly_step_store_free(struct wly_step_store *store)
{
    for (size_t i = 0; i < store->blocks.count; i++) {
        free(store->blocks.items[i]);
    }
    free(store->blocks.items);
    wly_names_free(&store->texts);
}

/* Sums time by a key of two words. */
struct candidate {
    const void *item; /* the first that had the key */
    uint64_t ns, start_ns, end_ns;
};

struct ballot {
    struct wly_map index;
    WLY_ARRAY(struct candidate) candidates;
    uint64_t total_ns;
};

static void vote(struct ballot *ballot, uint64_t key, uint64_t subkey, struct candidate vote)
{
    uint64_t number = wly_map_get(&ballot->index, key, subkey);
    ballot->total_ns += vote.ns;
    if (number) {
        ballot->candidates.items[number - 1].ns += vote.ns;
        ballot->candidates.items[number - 1].end_ns = vote.end_ns;
    } else if (vote.ns) {
        *WLY_APPEND(&ballot->candidates) = vote;
        wly_map_put(&ballot->index, key, subkey, ballot->candidates.count);
    }
}

static int longest_first(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    return a->ns != b->ns ? WLY_COMPARE(b->ns, a->ns) : WLY_COMPARE(a->start_ns, b->start_ns);
}

/* Ends the ballot. The winner's item is NULL if there was no vote. */
static struct candidate count_votes(struct ballot *ballot, struct candidate *leaders, size_t *count)
{
    struct candidate winner = {0};
    if (ballot->candidates.count) {
        qsort(ballot->candidates.items, ballot->candidates.count, sizeof winner, longest_first);
        winner = ballot->candidates.items[0];
    }
    for (size_t i = 0; leaders && i < MAX_SHARES && i < ballot->candidates.count; i++) {
        leaders[(*count)++] = ballot->candidates.items[i];
    }
    free(ballot->candidates.items);
    wly_map_free(&ballot->index);
    return winner;
}

static void place_at(struct whylate_step *step, const struct wly_sight *sight)
{
    step->function = sight->function;
    step->file = sight->file;
    step->line = sight->line;
    step->call = sight->call;
    step->on = sight->on;
    step->stack = sight->stack;
}

/* Addresses without a symbol are not taken for one function, so each stack stands alone. */
static uint64_t key_of_function(const struct wly_sight *sample)
{
    return (uintptr_t)(sample->function ? sample->function : sample->stack);
}

static void find_work(const struct wly_thread_history *thread, struct wly_step_store *store,
                      struct whylate_step *step)
{
    const struct wly_sight *samples = thread->samples.items;
    size_t first = WLY_FIRST_AFTER(&thread->samples, step->start_ns);
    size_t end = WLY_FIRST_AFTER(&thread->samples, step->end_ns);
    struct ballot functions = {0};
    for (size_t i = first; i < end; i++) {
        vote(&functions, key_of_function(&samples[i]), 0,
             (struct candidate){&samples[i], samples[i].ns, samples[i].time_ns, 0});
    }
    struct candidate leaders[MAX_SHARES];
    size_t count = 0;
    const struct wly_sight *hottest = count_votes(&functions, leaders, &count).item;
    if (!hottest || functions.total_ns < LEAST_SAMPLED_NS ||
        functions.total_ns < step->running_ns / LEAST_SEEN_PART) {
        return;
    }
    struct ballot stacks = {0};
    for (size_t i = first; i < end; i++) {
        if (key_of_function(&samples[i]) == key_of_function(hottest)) {
            vote(&stacks, (uintptr_t)samples[i].stack, 0,
                 (struct candidate){&samples[i], samples[i].ns, samples[i].time_ns, 0});
        }
    }
    const struct wly_sight *commonest = count_votes(&stacks, NULL, NULL).item;
    place_at(step, commonest ? commonest : hottest);
    struct whylate_share shares[MAX_SHARES];
    for (size_t i = 0; i < count; i++) {
        const char *name = ((const struct wly_sight *)leaders[i].item)->function;
        shares[step->function_count] =
            (struct whylate_share){name, 0, (double)leaders[i].ns / (double)functions.total_ns};
        step->function_count += name != NULL;
    }
    step->functions = wly_step_store_copy(store, shares, step->function_count * sizeof *shares);
}

/* A turn is stored once it has ended, and two processes' files may both have it. */
static void vote_for_turns(const struct wly_history *history,
                           const struct wly_thread_history *thread, uint32_t cpu, uint64_t start_ns,
                           uint64_t end_ns, struct ballot *tasks)
{
    const struct wly_period *turns = history->turns.all.items;
    for (size_t i = WLY_FIRST_AFTER(&history->turns.all, start_ns);
         i < history->turns.all.count && turns[i].time_ns <= end_ns; i++) {
        uint64_t until_ns = turns[i].since_ns + turns[i].ns;
        uint64_t ns = wly_overlap_ns(start_ns, end_ns, turns[i].since_ns, until_ns);
        if (ns && turns[i].cpu == cpu && turns[i].input == thread->input) {
            vote(tasks, (uintptr_t)turns[i].name, turns[i].pid,
                 (struct candidate){&turns[i], ns, start_ns, 0});
            start_ns = until_ns;
        }
    }
}

static void find_rivals(const struct wly_history *history, const struct wly_thread_history *thread,
                        uint64_t preempted_ns, struct wly_step_store *store,
                        struct whylate_step *step)
{
    struct ballot tasks = {0};
    for (size_t i = wly_span_at(thread, step->start_ns);
         i < thread->spans.count && thread->spans.items[i].time_ns < step->end_ns; i++) {
        const struct wly_span *span = &thread->spans.items[i];
        if (span->state == WHYLATE_STATE_PREEMPTED) {
            step->preemptions++;
            vote_for_turns(history, thread, span->cpu, WLY_MAX(span->time_ns, step->start_ns),
                           wly_span_end_ns(thread, i), &tasks);
        }
    }
    struct candidate leaders[MAX_SHARES];
    count_votes(&tasks, leaders, &step->task_count);
    struct whylate_share shares[MAX_SHARES];
    for (size_t i = 0; i < step->task_count; i++) {
        const struct wly_period *turn = leaders[i].item;
        shares[i] = (struct whylate_share){turn->name ? turn->name : "", turn->pid,
                                           (double)leaders[i].ns /
                                               (double)WLY_MAX(preempted_ns, tasks.total_ns)};
    }
    step->tasks = wly_step_store_copy(store, shares, step->task_count * sizeof *shares);
}

/* A part of a block, with the snapshot that speaks for it. */
struct piece {
    uint64_t start_ns, end_ns;
    const struct wly_sight *sight;   /* may be NULL */
    const struct wly_waking *waking; /* that ended it; may be NULL */
};

struct pieces {
    WLY_ARRAY(struct piece) all;
};

static void cut_block(const struct wly_thread_history *thread, size_t index,
                      const struct whylate_step *step, struct pieces *pieces)
{
    uint64_t start_ns = thread->spans.items[index].time_ns;
    uint64_t end_ns = wly_span_end_ns(thread, index);
    size_t at = WLY_FIRST_AFTER(&thread->snapshots, start_ns - (start_ns > 0));
    size_t end = WLY_FIRST_AFTER(&thread->snapshots, end_ns);
    /* The wait for a CPU that may follow a block is an estimate, so the waking may lie in it. */
    bool is_cut_short = index + 1 < thread->spans.count &&
                        thread->spans.items[index + 1].state != WHYLATE_STATE_RUNNING;
    size_t waking = WLY_FIRST_AFTER(&thread->wakings, start_ns);
    bool was_woken =
        waking < thread->wakings.count &&
        thread->wakings.items[waking].time_ns <= wly_span_end_ns(thread, index + is_cut_short);
    do {
        uint64_t until_ns = at + 1 < end ? thread->snapshots.items[at + 1].time_ns : end_ns;
        if (wly_overlap_ns(start_ns, until_ns, step->start_ns, step->end_ns)) {
            *WLY_APPEND(&pieces->all) = (struct piece){
                WLY_MAX(start_ns, step->start_ns), WLY_MIN(until_ns, step->end_ns),
                at < end ? &thread->snapshots.items[at] : NULL,
                was_woken && until_ns == end_ns ? &thread->wakings.items[waking] : NULL};
        }
        start_ns = until_ns;
    } while (++at < end);
}

/* A wait is one function's call on one thing, from whatever line and by whatever callers. */
static bool is_same_wait(const struct wly_sight *a, const struct wly_sight *b)
{
    return a && b ? key_of_function(a) == key_of_function(b) && a->call == b->call && a->on == b->on
                  : a == b;
}

struct waits {
    struct ballot totals;
    WLY_ARRAY(struct candidate) votes;
};

static void vote_for_wait(struct waits *waits, const struct wly_sight *sight, uint64_t ns)
{
    const uint64_t spread = 0x9E3779B97F4A7C15U; /* so that nearby texts give no equal sums */
    struct candidate own = {sight, ns, sight->time_ns, 0};
    *WLY_APPEND(&waits->votes) = own;
    vote(&waits->totals, key_of_function(sight) + spread * (uintptr_t)sight->call,
         (uintptr_t)sight->on, own);
}

/* Ends the ballot. The winner's item is a sight of the stack that had most of its time. */
static struct candidate count_waits(struct waits *waits)
{
    struct candidate winner = count_votes(&waits->totals, NULL, NULL);
    struct ballot stacks = {0};
    for (size_t i = 0; i < waits->votes.count; i++) {
        const struct wly_sight *sight = waits->votes.items[i].item;
        if (is_same_wait(sight, winner.item)) {
            vote(&stacks, (uintptr_t)sight->stack, 0, waits->votes.items[i]);
        }
    }
    free(waits->votes.items);
    winner.item = count_votes(&stacks, NULL, NULL).item;
    return winner;
}

static bool is_short(const struct piece *piece)
{
    return piece->end_ns - piece->start_ns <= SHORT_BLOCK_NS;
}

static bool is_glimpsed(const struct piece *piece)
{
    return is_short(piece) && piece->sight && piece->sight->ns;
}

/* A block that was seen counts for its wait. Short blocks are too many to see, so the glimpses of
 * them, however few the collector had time for, share out those that were missed. Returns the most
 * that a wait which was not seen may have taken. */
static uint64_t vote_for_waits(const struct pieces *pieces, struct waits *waits)
{
    uint64_t longest_unseen_ns = 0;
    uint64_t missed_ns = 0;
    size_t glimpses = 0;
    size_t short_sights = 0;
    for (size_t i = 0; i < pieces->all.count; i++) {
        const struct piece *piece = &pieces->all.items[i];
        uint64_t ns = piece->end_ns - piece->start_ns;
        if (piece->sight) {
            vote_for_wait(waits, piece->sight, ns);
            glimpses += is_glimpsed(piece);
            short_sights += is_short(piece);
        } else {
            longest_unseen_ns = WLY_MAX(longest_unseen_ns, ns);
            missed_ns += is_short(piece) ? ns : 0;
        }
    }
    for (size_t i = 0; glimpses >= LEAST_SIGHTS && i < pieces->all.count; i++) {
        if (is_glimpsed(&pieces->all.items[i])) {
            vote_for_wait(waits, pieces->all.items[i].sight, missed_ns / glimpses);
        }
    }
    return WLY_MAX(longest_unseen_ns, short_sights < LEAST_SIGHTS ? missed_ns : 0);
}

/* The wait that took most of the time; NULL if that may be one that was not seen. Sets the step's
 * `wait_ns`. */
static const struct wly_sight *longest_wait(struct whylate_step *step, const struct pieces *pieces,
                                            uint64_t blocked_ns)
{
    struct waits waits = {0};
    uint64_t unseen_ns = vote_for_waits(pieces, &waits);
    uint64_t real_part_ns = step->ns / LEAST_OTHER_PART;
    bool is_much_unseen = waits.totals.total_ns + real_part_ns <= blocked_ns;
    struct candidate winner = count_waits(&waits);
    if (winner.ns < WLY_MAX(unseen_ns, blocked_ns / LEAST_SEEN_PART)) {
        return NULL;
    }
    if (step->cause == WHYLATE_CAUSE_BLOCKED && winner.ns + real_part_ns <= step->ns) {
        step->wait_ns = winner.ns;
        step->may_have_waited_more = is_much_unseen;
    }
    return winner.item;
}

/* The holder, or else the waker, whom at least half of the wait was for. A timed wait that runs out
 * and is renewed counts towards whoever ends the last of the series. */
static struct wly_lead find_lead(const struct pieces *pieces, const struct wly_sight *wait)
{
    struct ballot holders = {0};
    struct ballot wakers = {0};
    uint64_t wait_ns = 0;
    struct candidate series = {0};
    for (size_t i = 0; i < pieces->all.count; i++) {
        const struct piece *piece = &pieces->all.items[i];
        bool is_renewal = series.ns > 0;
        if (!is_same_wait(piece->sight, wait) && (piece->sight || !is_renewal)) {
            series.ns = 0;
            continue;
        }
        struct candidate own = {piece, piece->end_ns - piece->start_ns, piece->start_ns,
                                piece->end_ns};
        wait_ns += own.ns;
        if (piece->sight && piece->sight->holder) {
            vote(&holders, piece->sight->holder, 0, own);
        }
        series = is_renewal && wait
                     ? (struct candidate){piece, series.ns + own.ns, series.start_ns, own.end_ns}
                     : own;
        if (piece->waking) {
            series.end_ns =
                WLY_MAX(series.start_ns, WLY_MIN(series.end_ns, piece->waking->time_ns));
            vote(&wakers, piece->waking->waker, 0, series);
            series.ns = 0;
        }
    }
    struct candidate holder = count_votes(&holders, NULL, NULL);
    struct candidate waker = count_votes(&wakers, NULL, NULL);
    if (holder.item && holder.ns >= wait_ns / 2) {
        return (struct wly_lead){WHYLATE_TIE_HOLDER,
                                 ((const struct piece *)holder.item)->sight->holder,
                                 holder.start_ns, holder.end_ns};
    }
    if (waker.item && waker.ns >= wait_ns / 2 && !holder.item) {
        return (struct wly_lead){WHYLATE_TIE_WAKER,
                                 ((const struct piece *)waker.item)->waking->waker, waker.start_ns,
                                 waker.end_ns};
    }
    return (struct wly_lead){0};
}

static struct wly_lead find_wait(const struct wly_thread_history *thread, uint64_t blocked_ns,
                                 struct whylate_step *step)
{
    struct pieces pieces = {0};
    for (size_t i = wly_span_at(thread, step->start_ns);
         i < thread->spans.count && thread->spans.items[i].time_ns < step->end_ns; i++) {
        if (thread->spans.items[i].state == WHYLATE_STATE_BLOCKED) {
            cut_block(thread, i, step, &pieces);
        }
    }
    const struct wly_sight *wait = longest_wait(step, &pieces, blocked_ns);
    struct wly_lead lead = find_lead(&pieces, wait);
    free(pieces.all.items);
    if (wait) {
        place_at(step, wait);
    }
    enum wly_wait sort = wly_wait_of(step->call, step->on, wait && wait->holder);
    step->ending = sort == WLY_WAITS_FOR_TIME      ? WHYLATE_ENDS_AT_SLEEP
                   : sort == WLY_WAITS_FOR_STORAGE ? WHYLATE_ENDS_AT_IO
                                                   : WHYLATE_ENDS_AT_EDGE;
    /* Whoever happens to complete a disk's work, or to signal a sleeper, was not waited for. */
    return step->ending == WHYLATE_ENDS_AT_EDGE ? lead : (struct wly_lead){0};
}

const struct wly_silence *wly_silence_over(const struct wly_thread_history *thread,
                                           uint64_t start_ns, uint64_t end_ns)
{
    size_t at = WLY_FIRST_AFTER(&thread->silences, start_ns + (end_ns - start_ns) / 2);
    const struct wly_silence *silence =
        at < thread->silences.count ? &thread->silences.items[at] : NULL;
    return silence && wly_overlap_ns(start_ns, end_ns, silence->since_ns, silence->time_ns) * 2 >=
                          end_ns - start_ns
               ? silence
               : NULL;
}

const char *wly_activity_over(const struct wly_thread_history *thread, uint64_t start_ns,
                              uint64_t end_ns)
{
    uint64_t middle_ns = start_ns + (end_ns - start_ns) / 2;
    const struct wly_period *ended = thread->activities.all.items;
    for (size_t i = WLY_FIRST_AFTER(&thread->activities.all, middle_ns);
         i < thread->activities.all.count; i++) {
        if (wly_overlap_ns(start_ns, end_ns, ended[i].since_ns, ended[i].time_ns) * 2 >=
            end_ns - start_ns) {
            return ended[i].name;
        }
    }
    for (size_t i = thread->open_activities.all.count; i-- > 0;) {
        if (thread->open_activities.all.items[i].since_ns <= middle_ns) {
            return thread->open_activities.all.items[i].name;
        }
    }
    return NULL;
}

/* Time is stolen at some point between two readings, so only what must lie in the step counts. */
static uint64_t stolen_ns_in(const struct wly_thread_history *thread,
                             const struct whylate_step *step)
{
    uint64_t sum_ns = 0;
    for (size_t i = 0; i < thread->stolen.all.count; i++) {
        const struct wly_period *period = &thread->stolen.all.items[i];
        uint64_t outside_ns =
            period->time_ns - period->since_ns -
            wly_overlap_ns(step->start_ns, step->end_ns, period->since_ns, period->time_ns);
        sum_ns += period->ns - WLY_MIN(period->ns, outside_ns);
    }
    return sum_ns;
}

struct wly_lead wly_describe_step(const struct wly_history *history,
                                  const struct wly_thread_history *thread,
                                  struct wly_step_store *store, struct whylate_step *step)
{
    static const uint32_t causes[] = {[WHYLATE_STATE_RUNNING] = WHYLATE_CAUSE_RUNNING,
                                      [WHYLATE_STATE_PREEMPTED] = WHYLATE_CAUSE_PREEMPTED,
                                      [WHYLATE_STATE_BLOCKED] = WHYLATE_CAUSE_BLOCKED,
                                      [WHYLATE_STATE_UNKNOWN] = WHYLATE_CAUSE_UNKNOWN,
                                      [WHYLATE_STATE_THROTTLED] = WHYLATE_CAUSE_THROTTLED};
    uint64_t ns[WHYLATE_CAUSE_STOLEN + 1] = {[WHYLATE_CAUSE_UNKNOWN] =
                                                 step->end_ns - step->start_ns};
    for (size_t i = wly_span_at(thread, step->start_ns);
         i < thread->spans.count && thread->spans.items[i].time_ns < step->end_ns; i++) {
        uint64_t span_ns =
            wly_overlap_ns(step->start_ns, step->end_ns, thread->spans.items[i].time_ns,
                           wly_span_end_ns(thread, i));
        ns[WHYLATE_CAUSE_UNKNOWN] -= span_ns;
        ns[causes[thread->spans.items[i].state]] += span_ns;
    }
    ns[WHYLATE_CAUSE_STOLEN] = WLY_MIN(stolen_ns_in(thread, step), ns[WHYLATE_CAUSE_RUNNING]);
    step->running_ns = ns[WHYLATE_CAUSE_RUNNING] -= ns[WHYLATE_CAUSE_STOLEN];
    if (step->cause == WLY_ANY_CAUSE ||
        (step->cause == WHYLATE_CAUSE_RUNNING && ns[WHYLATE_CAUSE_STOLEN] > step->running_ns)) {
        step->cause = WHYLATE_CAUSE_UNKNOWN;
        for (uint32_t cause = 0; cause < WLY_COUNT_OF(ns); cause++) {
            step->cause = ns[cause] > ns[step->cause] ? cause : step->cause;
        }
        step->ns = ns[step->cause];
    }
    struct wly_lead lead = {0};
    if (step->cause == WHYLATE_CAUSE_BLOCKED || step->cause == WHYLATE_CAUSE_AWAITING) {
        lead = find_wait(thread, ns[WHYLATE_CAUSE_BLOCKED], step);
    } else if (step->cause != WHYLATE_CAUSE_UNKNOWN) {
        find_work(thread, store, step);
        step->ending = WHYLATE_ENDS_AT_WORK;
    }
    if (step->cause == WHYLATE_CAUSE_PREEMPTED) {
        find_rivals(history, thread, ns[WHYLATE_CAUSE_PREEMPTED], store, step);
    }
    return lead;
}
