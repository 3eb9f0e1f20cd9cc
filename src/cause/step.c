#include "cause/step.h"

/* A wait is named only if it was seen to take an eighth of the blocked time. */
#define LEAST_SEEN_PART 8U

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
    free(store->stamped.all.items);
    wly_names_free(&store->texts);
}

const struct wly_thread_history *wly_step_on_stream(const struct wly_history *history,
                                                    struct whylate_step *step, uint32_t stream)
{
    const struct whylate_stream_info *info = whylate_reader_stream(history->reader, stream);
    step->role = info->role;
    step->pid = info->pid;
    step->tid = info->tid;
    return info->tid ? wly_history_thread(history, info->input, (uint64_t)info->tid) : NULL;
}

const struct wly_thread_history *wly_step_on_thread(const struct wly_history *history,
                                                    struct whylate_step *step, uint32_t input,
                                                    uint32_t tid)
{
    for (uint32_t stream = whylate_reader_stream_count(history->reader); stream-- > 0;) {
        const struct whylate_stream_info *info = whylate_reader_stream(history->reader, stream);
        if (info->tid == tid && info->input == input) {
            return wly_step_on_stream(history, step, stream);
        }
    }
    const struct wly_thread_history *thread = wly_history_thread(history, input, tid);
    step->role = thread ? thread->task : NULL;
    step->pid = thread ? thread->pid : 0;
    step->tid = tid;
    return thread;
}

/* The collector looks only once a hop has outlasted its usual time, so it may miss what was unusual
 * and see what was not:
 *
 *     usually    query 20 ms
 *     now        retry 10 ms, query 20 ms        seen: query alone
 */
static bool may_be_usual(uint64_t seen_ns, uint64_t unseen_ns, uint64_t usual_ns)
{
    return seen_ns <= usual_ns + usual_ns / 4 && unseen_ns > seen_ns / WLY_REAL_PART;
}

static void find_work(const struct wly_thread_history *thread, const struct wly_intervals *times,
                      uint64_t usual_ns, struct wly_step_store *store, struct whylate_step *step)
{
    struct wly_pieces pieces = wly_cut_work(thread, times, step->running_ns);
    uint64_t sampled_ns = 0;
    for (size_t i = 0; i < pieces.all.count; i++) {
        sampled_ns += pieces.all.items[i].ns;
    }
    struct wly_ballot functions = wly_count_places(&pieces);
    const struct wly_candidate *hottest = functions.candidates.items;
    step->lacks_samples = sampled_ns - functions.total_ns > (hottest ? hottest->ns : 0);
    if (hottest && !step->lacks_samples) {
        wly_place_step(step, &pieces, hottest->item);
        step->may_be_usual = may_be_usual(
            hottest->ns, step->running_ns - WLY_MIN(step->running_ns, sampled_ns), usual_ns);
    }
    struct whylate_share shares[WLY_MAX_SHARES];
    for (size_t i = 0; hottest && i < WLY_MIN(functions.candidates.count, WLY_MAX_SHARES); i++) {
        const char *name = ((const struct wly_sight *)hottest[i].item)->function;
        shares[step->function_count] =
            (struct whylate_share){name, 0, (double)hottest[i].ns / (double)WLY_MAX(sampled_ns, 1)};
        step->function_count += name != NULL;
    }
    step->functions = wly_step_store_copy(store, shares, step->function_count * sizeof *shares);
    wly_ballot_free(&functions);
    free(pieces.all.items);
}

static int earliest_first(const void *left, const void *right)
{
    const struct wly_period *const *a = left;
    const struct wly_period *const *b = right;
    return WLY_COMPARE((*a)->since_ns, (*b)->since_ns);
}

/* A turn is stored once it has ended, or later and in any order if nobody was known to wait then.
 * Two processes' files may both have it. */
static void vote_for_turns(const struct wly_history *history,
                           const struct wly_thread_history *thread, const struct wly_interval *wait,
                           struct wly_ballot *tasks)
{
    size_t span = wly_span_at(thread, wait->start_ns);
    uint64_t start_ns = wait->start_ns;
    uint64_t end_ns = wly_span_end_ns(thread, span);
    const struct wly_period *turns = history->turns.all.items;
    WLY_ARRAY(const struct wly_period *) met = {0};
    for (size_t i = WLY_FIRST_AFTER(&history->turns.all, start_ns);
         i < history->turns.all.count && turns[i].time_ns <= end_ns; i++) {
        if (turns[i].cpu == thread->spans.items[span].cpu && turns[i].input == thread->input) {
            *WLY_APPEND(&met) = &turns[i];
        }
    }
    if (met.count) {
        qsort(met.items, met.count, sizeof(void *), earliest_first);
    }
    for (size_t i = 0; i < met.count; i++) {
        const struct wly_period *turn = met.items[i];
        uint64_t until_ns = turn->since_ns + turn->ns;
        uint64_t ns = wly_overlap_ns(start_ns, wait->end_ns, turn->since_ns, until_ns);
        if (ns) {
            wly_vote(tasks, (uintptr_t)turn->name, turn->pid, turn, ns, 1);
            start_ns = until_ns;
        }
    }
    free(met.items);
}

static void find_rivals(const struct wly_history *history, const struct wly_thread_history *thread,
                        const struct wly_intervals *times, struct wly_step_store *store,
                        struct whylate_step *step)
{
    struct wly_intervals waits = wly_intervals_in_state(times, thread, WHYLATE_STATE_PREEMPTED);
    struct wly_ballot tasks = {0};
    for (size_t i = 0, previous = SIZE_MAX; i < waits.all.count; i++) {
        size_t span = wly_span_at(thread, waits.all.items[i].start_ns);
        step->preemptions += span != previous;
        previous = span;
        vote_for_turns(history, thread, &waits.all.items[i], &tasks);
    }
    wly_ballot_count(&tasks);
    struct whylate_share shares[WLY_MAX_SHARES];
    step->task_count = WLY_MIN(tasks.candidates.count, WLY_MAX_SHARES);
    double preempted_ns = (double)wly_intervals_ns(&waits);
    for (size_t i = 0; i < step->task_count; i++) {
        const struct wly_period *turn = tasks.candidates.items[i].item;
        shares[i] = (struct whylate_share){turn->name ? turn->name : "", turn->pid,
                                           (double)tasks.candidates.items[i].ns / preempted_ns};
    }
    step->tasks = wly_step_store_copy(store, shares, step->task_count * sizeof *shares);
    wly_ballot_free(&tasks);
    free(waits.all.items);
}

/* The wait that took the most time, or NULL if what was not seen could make another the longest. */
static const struct wly_sight *name_wait(struct whylate_step *step, const struct wly_pieces *pieces,
                                         uint64_t blocked_ns, uint64_t usual_ns)
{
    struct wly_ballot waits = wly_count_places(pieces);
    const struct wly_candidate *longest = waits.candidates.items;
    uint64_t unseen_ns = blocked_ns - waits.total_ns;
    uint64_t next_ns = waits.candidates.count > 1 ? longest[1].ns : 0;
    bool is_much_unseen = unseen_ns >= blocked_ns / WLY_REAL_PART;
    const struct wly_sight *wait = NULL;
    step->may_be_awaiting =
        step->cause == WHYLATE_CAUSE_BLOCKED && !step->tie && unseen_ns > waits.total_ns;
    if (longest && longest->ns >= blocked_ns / LEAST_SEEN_PART &&
        (!is_much_unseen || longest->ns >= next_ns + unseen_ns)) {
        wait = longest->item;
        wly_place_step(step, pieces, wait);
        step->may_be_usual = may_be_usual(longest->ns, unseen_ns, usual_ns);
        if (step->cause == WHYLATE_CAUSE_BLOCKED &&
            longest->ns + step->ns / WLY_REAL_PART <= step->ns) {
            step->wait_ns = longest->ns;
            step->may_have_waited_more = is_much_unseen;
        }
    }
    wly_ballot_free(&waits);
    return wait;
}

struct wly_leads wly_leads_of(const struct wly_pieces *pieces, const struct wly_sight *place)
{
    struct wly_ballot threads = {0};
    struct wly_leads met = {0};
    for (size_t i = 0; i < pieces->all.count; i++) {
        const struct wly_piece *piece = &pieces->all.items[i];
        if (piece->tie && piece->ns && (!place || wly_is_same_place(piece->sight, place))) {
            size_t number = wly_vote(&threads, piece->tid, 0, piece, piece->ns, 1);
            struct wly_lead *lead = WLY_AT(&met.all, number);
            lead->tie = lead->tie == WHYLATE_TIE_HOLDER ? lead->tie : piece->tie;
            lead->tid = piece->tid;
            wly_intervals_add(&lead->times, piece->start_ns, piece->start_ns + piece->ns,
                              piece->weight);
        }
    }
    wly_ballot_count(&threads);
    struct wly_leads leads = {0};
    for (size_t i = 0; i < met.all.count; i++) {
        *WLY_APPEND(&leads.all) = met.all.items[threads.candidates.items[i].number];
    }
    free(met.all.items);
    wly_ballot_free(&threads);
    return leads;
}

void wly_leads_free(struct wly_leads *leads)
{
    for (size_t i = 0; i < leads->all.count; i++) {
        free(leads->all.items[i].times.all.items);
    }
    free(leads->all.items);
    *leads = (struct wly_leads){0};
}

enum whylate_ending wly_ending_of_wait(const struct wly_sight *sight)
{
    enum wly_wait sort =
        sight ? wly_wait_of(sight->call, sight->on, sight->holder) : WLY_WAITS_OTHERWISE;
    return sort == WLY_WAITS_FOR_TIME      ? WHYLATE_ENDS_AT_SLEEP
           : sort == WLY_WAITS_FOR_STORAGE ? WHYLATE_ENDS_AT_IO
                                           : WHYLATE_ENDS_AT_EDGE;
}

/* Its leads count only if they cover half of the wait; of all the blocked time, if none is named.
 */
static struct wly_leads find_wait(const struct wly_history *history,
                                  const struct wly_thread_history *thread,
                                  const struct wly_intervals *times, uint64_t blocked_ns,
                                  uint64_t usual_ns, struct whylate_step *step)
{
    struct wly_pieces pieces = wly_cut_waits(history, thread, times);
    const struct wly_sight *wait = name_wait(step, &pieces, blocked_ns, usual_ns);
    uint64_t wait_ns = 0;
    uint64_t led_ns = 0;
    for (size_t i = 0; i < pieces.all.count; i++) {
        const struct wly_piece *piece = &pieces.all.items[i];
        uint64_t ns = !wait || wly_is_same_place(piece->sight, wait) ? piece->ns : 0;
        wait_ns += ns;
        led_ns += piece->tie ? ns : 0;
    }
    struct wly_leads leads =
        led_ns >= wait_ns / 2 ? wly_leads_of(&pieces, wait) : (struct wly_leads){0};
    free(pieces.all.items);
    step->ending = wly_ending_of_wait(
        wait ? &(struct wly_sight){.call = step->call, .on = step->on, .holder = wait->holder}
             : NULL);
    return leads;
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

/* Time is stolen at some point between two readings, so only what must lie within counts. */
uint64_t wly_stolen_ns_in(const struct wly_thread_history *thread, uint64_t start_ns,
                          uint64_t end_ns)
{
    uint64_t sum_ns = 0;
    for (size_t i = 0; i < thread->stolen.all.count; i++) {
        const struct wly_period *period = &thread->stolen.all.items[i];
        uint64_t outside_ns = period->time_ns - period->since_ns -
                              wly_overlap_ns(start_ns, end_ns, period->since_ns, period->time_ns);
        sum_ns += period->ns - WLY_MIN(period->ns, outside_ns);
    }
    return sum_ns;
}

uint32_t wly_cause_of_state(enum whylate_thread_state state)
{
    return state == WHYLATE_STATE_THROTTLED ? WHYLATE_CAUSE_THROTTLED : (uint32_t)state;
}

_Static_assert((int)WHYLATE_STATE_RUNNING == WHYLATE_CAUSE_RUNNING &&
                   (int)WHYLATE_STATE_PREEMPTED == WHYLATE_CAUSE_PREEMPTED &&
                   (int)WHYLATE_STATE_BLOCKED == WHYLATE_CAUSE_BLOCKED &&
                   (int)WHYLATE_STATE_UNKNOWN == WHYLATE_CAUSE_UNKNOWN,
               "the other states are their causes");

struct wly_leads wly_describe_step(const struct wly_history *history,
                                   const struct wly_thread_history *thread,
                                   const struct wly_intervals *times, uint64_t usual_ns,
                                   struct wly_step_store *store, struct whylate_step *step)
{
    uint64_t ns[WHYLATE_CAUSE_STOLEN + 1] = {[WHYLATE_CAUSE_UNKNOWN] = wly_intervals_ns(times)};
    for (size_t n = 0; n < times->all.count; n++) {
        const struct wly_interval *interval = &times->all.items[n];
        for (size_t i = wly_span_at(thread, interval->start_ns);
             i < thread->spans.count && thread->spans.items[i].time_ns < interval->end_ns; i++) {
            uint64_t span_ns =
                wly_overlap_ns(interval->start_ns, interval->end_ns, thread->spans.items[i].time_ns,
                               wly_span_end_ns(thread, i));
            ns[WHYLATE_CAUSE_UNKNOWN] -= span_ns;
            ns[wly_cause_of_state(thread->spans.items[i].state)] += span_ns;
        }
    }
    uint64_t stolen_ns = wly_stolen_ns_in(thread, step->start_ns, step->end_ns);
    stolen_ns -= WLY_MIN(stolen_ns, step->end_ns - step->start_ns - wly_intervals_ns(times));
    ns[WHYLATE_CAUSE_STOLEN] = WLY_MIN(stolen_ns, ns[WHYLATE_CAUSE_RUNNING]);
    step->running_ns = ns[WHYLATE_CAUSE_RUNNING] -= ns[WHYLATE_CAUSE_STOLEN];
    if (step->cause == WLY_ANY_CAUSE ||
        (step->cause == WHYLATE_CAUSE_RUNNING && ns[WHYLATE_CAUSE_STOLEN] > step->running_ns)) {
        step->cause = WHYLATE_CAUSE_UNKNOWN;
        for (uint32_t cause = 0; cause < WLY_COUNT_OF(ns); cause++) {
            step->cause = ns[cause] > ns[step->cause] ? cause : step->cause;
        }
        step->ns = ns[step->cause];
    }
    if (step->cause == WHYLATE_CAUSE_BLOCKED || step->cause == WHYLATE_CAUSE_AWAITING) {
        return find_wait(history, thread, times, ns[WHYLATE_CAUSE_BLOCKED], usual_ns, step);
    }
    if (step->cause != WHYLATE_CAUSE_UNKNOWN) {
        find_work(thread, times, step->cause == WHYLATE_CAUSE_RUNNING ? usual_ns : 0, store, step);
        step->ending = WHYLATE_ENDS_AT_WORK;
    }
    if (step->cause == WHYLATE_CAUSE_PREEMPTED) {
        find_rivals(history, thread, times, store, step);
    }
    return (struct wly_leads){0};
}
