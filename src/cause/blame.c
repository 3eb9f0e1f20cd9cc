#include "cause/blame.h"

#include "cause/chain.h"

/* The collector has no evidence of anything shorter. */
#define SHORTEST_STALL_NS 600000U

/* In a queue, a gap between stamps is a stall if it is twice the usual, and an eighth of the
 * longest. */
#define LEAST_STALL_PART 8U

#define MAX_LEADS_FOLLOWED 64U
#define MAX_FUNCTIONS_JOINED 16U

/* A function with a sixth of a loop's time nearly always comes again within so many samples. */
#define INTERLEAVED_SAMPLES 24U

struct leaf {
    struct whylate_step step;
    double lateness_ns;
};

struct sharing {
    const struct wly_history *history;
    uint64_t since_ns, until_ns;
    WLY_ARRAY(struct leaf) leaves;
    double chains_ns;                       /* for the root of the episode's chain */
    WLY_ARRAY(struct wly_intervals) stalls; /* by stream */
    uint32_t path[WLY_MAX_STEPS];           /* the tids on the way to the thread at hand */
    size_t depth;
};

static bool is_same_root(const struct whylate_step *a, const struct whylate_step *b)
{
    return a->role == b->role && a->tid == b->tid && a->cause == b->cause &&
           a->function == b->function && a->stack == b->stack && a->call == b->call &&
           a->activity == b->activity;
}

static void add_leaf(struct sharing *sharing, const struct whylate_step *step, double lateness_ns)
{
    for (size_t i = 0; i < sharing->leaves.count; i++) {
        struct leaf *leaf = &sharing->leaves.items[i];
        if (is_same_root(&leaf->step, step)) {
            leaf->lateness_ns += lateness_ns;
            leaf->step.ns += step->ns;
            return;
        }
    }
    if (lateness_ns > 0) {
        *WLY_APPEND(&sharing->leaves) = (struct leaf){*step, lateness_ns};
    }
}

/* Shares `lateness_ns` among the places of the pieces. One that is too brief to be sure of, like a
 * piece that was not seen, leaves the root without a place. */
static void blame_places(struct sharing *sharing, const struct whylate_step *thread_step,
                         const struct wly_pieces *pieces, uint64_t ns, double lateness_ns)
{
    double all_ns = 0;
    for (size_t i = 0; i < pieces->all.count; i++) {
        all_ns += (double)pieces->all.items[i].ns * pieces->all.items[i].weight;
    }
    struct wly_ballot places = wly_count_places(pieces);
    double left = 1;
    for (size_t i = 0; all_ns > 0 && i < places.candidates.count; i++) {
        const struct wly_candidate *place = &places.candidates.items[i];
        if (i && place->ns < SHORTEST_STALL_NS) {
            break;
        }
        double share = place->weighted_ns / all_ns;
        struct whylate_step step = *thread_step;
        wly_place_step(&step, pieces, place->item);
        step.on = step.on ? step.on : step.activity;
        step.ending = step.call ? wly_ending_of_wait(place->item) : step.ending;
        step.ns = (uint64_t)((double)ns * share);
        add_leaf(sharing, &step, lateness_ns * share);
        left -= share;
    }
    struct whylate_step rest = *thread_step;
    rest.ns = (uint64_t)((double)ns * WLY_MAX(left, 0));
    add_leaf(sharing, &rest, rest.ns ? lateness_ns * left : 0);
    wly_ballot_free(&places);
}

/* Functions that take turns within a few milliseconds are one piece of work, and its root is the
 * hottest of them, as in a chain. Otherwise a scan with many helpers would rank below a shorter
 * stall with none.
 *
 *     scan next scan match scan  flush flush flush     two roots: scan and flush
 */
static void join_interleaved(struct wly_pieces *work)
{
    struct wly_ballot functions = wly_count_places(work);
    struct wly_piece *pieces = work->all.items;
    bool *is_settled = wly_allocate(work->all.count + 1, sizeof *is_settled);
    for (size_t n = 0; n < WLY_MIN(functions.candidates.count, MAX_FUNCTIONS_JOINED); n++) {
        for (size_t i = 0, last = SIZE_MAX; i < work->all.count; i++) {
            if (is_settled[i] ||
                !wly_is_same_place(pieces[i].sight, functions.candidates.items[n].item)) {
                continue;
            }
            for (size_t at = last; last < i && i - last <= INTERLEAVED_SAMPLES && at < i; at++) {
                bool joins = !is_settled[at] && pieces[at].sight;
                pieces[at].sight = joins ? pieces[i].sight : pieces[at].sight;
                is_settled[at] = true;
            }
            is_settled[last = i] = true;
        }
    }
    free(is_settled);
    wly_ballot_free(&functions);
}

static bool may_follow(const struct sharing *sharing, uint32_t tid)
{
    for (size_t i = 0; i < sharing->depth; i++) {
        if (sharing->path[i] == tid) {
            return false;
        }
    }
    return sharing->depth < WLY_MAX_STEPS;
}

static void blame_lead(struct sharing *sharing, uint32_t input, const struct wly_lead *lead);

static void blame_waits(struct sharing *sharing, const struct wly_thread_history *thread,
                        const struct wly_intervals *times, struct whylate_step step)
{
    struct wly_pieces pieces = wly_cut_waits(sharing->history, thread, times);
    struct wly_leads leads = wly_leads_of(&pieces, NULL);
    struct wly_map followed = {0};
    for (size_t i = 0; i < WLY_MIN(leads.all.count, MAX_LEADS_FOLLOWED); i++) {
        if (may_follow(sharing, leads.all.items[i].tid)) {
            wly_map_put(&followed, leads.all.items[i].tid, 0, true);
            blame_lead(sharing, thread->input, &leads.all.items[i]);
        }
    }
    size_t kept = 0;
    uint64_t ns = 0;
    double lateness_ns = 0;
    for (size_t i = 0; i < pieces.all.count; i++) {
        struct wly_piece piece = pieces.all.items[i];
        if (!piece.tie || !wly_map_get(&followed, piece.tid, 0)) {
            pieces.all.items[kept++] = piece;
            ns += piece.ns;
            lateness_ns += (double)piece.ns * piece.weight;
        }
    }
    pieces.all.count = kept;
    blame_places(sharing, &step, &pieces, ns, lateness_ns);
    wly_map_free(&followed);
    wly_leads_free(&leads);
    free(pieces.all.items);
}

/* A thread that lacked a CPU is placed by the work that it did around that, within `around`. */
static void blame_states(struct sharing *sharing, const struct wly_thread_history *thread,
                         const struct wly_intervals *times, const struct wly_intervals *around,
                         struct whylate_step step)
{
    static const enum whylate_thread_state states[] = {WHYLATE_STATE_BLOCKED, WHYLATE_STATE_RUNNING,
                                                       WHYLATE_STATE_PREEMPTED,
                                                       WHYLATE_STATE_THROTTLED};
    step.start_ns = times->all.items->start_ns;
    step.end_ns = times->all.items[times->all.count - 1].end_ns;
    step.on = step.activity;
    struct whylate_step unknown = step;
    unknown.cause = WHYLATE_CAUSE_UNKNOWN;
    unknown.ns = wly_intervals_ns(times);
    double unknown_ns = wly_intervals_weighted_ns(times);
    struct wly_intervals running = wly_intervals_in_state(around, thread, WHYLATE_STATE_RUNNING);
    uint64_t running_ns = wly_intervals_ns(&running);
    for (size_t i = 0; i < WLY_COUNT_OF(states); i++) {
        struct wly_intervals parts = wly_intervals_in_state(times, thread, states[i]);
        uint64_t ns = wly_intervals_ns(&parts);
        double lateness_ns = wly_intervals_weighted_ns(&parts);
        unknown.ns -= ns;
        unknown_ns -= lateness_ns;
        step.cause = wly_cause_of_state(states[i]);
        if (ns && states[i] == WHYLATE_STATE_BLOCKED) {
            blame_waits(sharing, thread, &parts, step);
        } else if (ns) {
            bool runs = states[i] == WHYLATE_STATE_RUNNING;
            if (runs && wly_stolen_ns_in(thread, step.start_ns, step.end_ns) > ns / 2) {
                step.cause = WHYLATE_CAUSE_STOLEN;
            }
            struct wly_pieces work =
                wly_cut_work(thread, runs ? times : around, runs ? ns : running_ns);
            join_interleaved(&work);
            step.ending = WHYLATE_ENDS_AT_WORK;
            blame_places(sharing, &step, &work, ns, lateness_ns);
            free(work.all.items);
        }
        free(parts.all.items);
    }
    add_leaf(sharing, &unknown, unknown.ns ? unknown_ns : 0);
    free(running.all.items);
}

/* The innermost activity at `time_ns` that began after `since_ns`, and when that may change. */
static const char *activity_at(const struct wly_thread_history *thread, uint64_t time_ns,
                               uint64_t since_ns, uint64_t *until_ns)
{
    const char *name = NULL;
    size_t ended = thread->activities.all.count;
    size_t open = thread->open_activities.all.count;
    for (size_t i = WLY_FIRST_AFTER(&thread->activities.all, time_ns); !name && i < ended + open;
         i++) {
        const struct wly_period *activity =
            i < ended ? &thread->activities.all.items[i]
                      : &thread->open_activities.all.items[ended + open - 1 - i];
        if (activity->since_ns > time_ns) {
            *until_ns = WLY_MIN(*until_ns, activity->since_ns);
        } else if (activity->since_ns >= since_ns) {
            name = activity->name;
            *until_ns = i < ended ? WLY_MIN(*until_ns, activity->time_ns) : *until_ns;
        }
    }
    return name;
}

/* An activity that began before `since_ns` encloses stamps, and stands in nobody's way. */
static void blame_thread(struct sharing *sharing, const struct wly_thread_history *thread,
                         const struct wly_intervals *times, const struct wly_intervals *around,
                         uint64_t since_ns, struct whylate_step step)
{
    struct wly_ballot activities = {0};
    WLY_ARRAY(struct wly_intervals) during = {0};
    for (size_t i = 0; i < times->all.count; i++) {
        const struct wly_interval *interval = &times->all.items[i];
        for (uint64_t time_ns = interval->start_ns; time_ns < interval->end_ns;) {
            uint64_t until_ns = interval->end_ns;
            const char *name = activity_at(thread, time_ns, since_ns, &until_ns);
            size_t number = wly_vote(&activities, (uintptr_t)name, 0, name, 0, 0);
            wly_intervals_add(WLY_AT(&during, number), time_ns, until_ns, interval->weight);
            time_ns = until_ns;
        }
    }
    sharing->path[sharing->depth++] = thread->tid;
    for (size_t i = 0; i < during.count; i++) {
        step.activity = activities.candidates.items[i].item;
        blame_states(sharing, thread, &during.items[i],
                     during.count > 1 ? &during.items[i] : around, step);
        free(during.items[i].all.items);
    }
    sharing->depth--;
    free(during.items);
    wly_ballot_free(&activities);
}

static void blame_lead(struct sharing *sharing, uint32_t input, const struct wly_lead *lead)
{
    struct whylate_step step = {.tie = lead->tie};
    const struct wly_thread_history *thread =
        wly_step_on_thread(sharing->history, &step, input, lead->tid);
    if (thread) {
        blame_thread(sharing, thread, &lead->times, &lead->times, 0, step);
    } else {
        step.cause = WHYLATE_CAUSE_UNKNOWN;
        step.ns = wly_intervals_ns(&lead->times);
        add_leaf(sharing, &step, wly_intervals_weighted_ns(&lead->times));
    }
}

/* Each gap between two stamps is judged by its own evidence, so that one stall's samples never
 * speak for another. */
static void blame_stream(struct sharing *sharing, uint32_t stream, struct wly_intervals *stalls)
{
    struct whylate_step step = {0};
    const struct wly_thread_history *thread = wly_step_on_stream(sharing->history, &step, stream);
    wly_intervals_flatten(stalls);
    struct wly_interval *items = stalls->all.items;
    for (size_t first = 0, end = 0; first < stalls->all.count; first = end) {
        size_t at = WLY_FIRST_AFTER(&thread->silences, items[first].start_ns);
        const struct wly_silence *silence =
            at < thread->silences.count ? &thread->silences.items[at] : &thread->open;
        do {
            end++;
        } while (end < stalls->all.count &&
                 (silence == &thread->open || items[end].start_ns < silence->time_ns));
        struct wly_intervals times = {.all = {.items = items + first, .count = end - first}};
        struct wly_interval hull = {
            WLY_MIN(WLY_MAX(silence->since_ns, sharing->since_ns), items[first].start_ns),
            WLY_MAX(WLY_MIN(silence->time_ns, sharing->until_ns), items[end - 1].end_ns), 1};
        struct wly_intervals around = {.all = {.items = &hull, .count = 1}};
        blame_thread(sharing, thread, &times, &around, hull.start_ns, step);
    }
}

/* Adds `parts`, weighted so that they sum to `lateness_ns`, and frees them. False if they are
 * empty. */
static bool add_stalls(struct sharing *sharing, uint32_t stream, struct wly_intervals parts,
                       double lateness_ns)
{
    uint64_t ns = wly_intervals_ns(&parts);
    for (size_t i = 0; i < parts.all.count; i++) {
        wly_intervals_add(WLY_AT(&sharing->stalls, stream), parts.all.items[i].start_ns,
                          parts.all.items[i].end_ns, lateness_ns / (double)ns);
    }
    free(parts.all.items);
    return ns > 0;
}

/* A queued message owes its lateness to the stalls that it waited through, and the rest of it to
 * those whose backlog was still there when it came:
 *
 *     thread    ── f 50 ms ──│││││││── g 40 ms ──│││││││
 *     message                   ├───────────────────┤       late by 45: g has 40, and f has 5
 */
static bool weigh_queueing(struct sharing *sharing, const struct wly_thread_history *thread,
                           const struct wly_delay *delay)
{
    uint64_t since_ns = wly_delay_since_ns(delay);
    const struct wly_silence *silences = thread->silences.items;
    size_t first = WLY_FIRST_AFTER(&thread->silences, since_ns);
    size_t end = WLY_FIRST_AFTER(&thread->silences, delay->end_ns);
    struct wly_intervals gaps = {0};
    uint64_t longest_ns = 0;
    for (size_t i = first; i < end; i++) {
        uint64_t start_ns = WLY_MAX(silences[i].since_ns, since_ns);
        uint64_t end_ns = silences[i].time_ns;
        /* The last gap is the message's own, but for the activities in it. */
        if (end_ns == delay->end_ns) {
            size_t after = WLY_FIRST_AFTER(&thread->activities.all, end_ns);
            end_ns = after ? thread->activities.all.items[after - 1].time_ns : 0;
        }
        if (end_ns > start_ns + WLY_MAX(SHORTEST_STALL_NS, 2 * delay->usual_ns)) {
            wly_intervals_add(&gaps, start_ns, end_ns, 1);
            longest_ns = WLY_MAX(longest_ns, end_ns - start_ns);
        }
    }
    struct wly_intervals before = {0};
    struct wly_intervals during = {0};
    for (size_t i = 0; i < gaps.all.count; i++) {
        const struct wly_interval *gap = &gaps.all.items[i];
        if (gap->end_ns - gap->start_ns >= longest_ns / LEAST_STALL_PART) {
            wly_intervals_add(&before, gap->start_ns, WLY_MIN(gap->end_ns, delay->from.sent_ns), 1);
            wly_intervals_add(&during, WLY_MAX(gap->start_ns, delay->from.sent_ns), gap->end_ns, 1);
        }
    }
    free(gaps.all.items);
    uint64_t during_ns = WLY_MIN(wly_intervals_ns(&during), delay->lateness_ns);
    uint64_t rest_ns = delay->lateness_ns - during_ns;
    /* A stall's backlog is no longer than the stall. More than that has piled up by itself. */
    uint64_t before_ns = WLY_MIN(wly_intervals_ns(&before), rest_ns);
    if (2 * (during_ns + before_ns) < delay->lateness_ns) {
        during.all.count = before.all.count = 0;
    }
    double scale = (double)delay->lateness_ns / (double)WLY_MAX(during_ns + before_ns, 1);
    bool has_before = add_stalls(sharing, delay->stream, before, (double)before_ns * scale);
    return add_stalls(sharing, delay->stream, during, (double)during_ns * scale) || has_before;
}

/* A thread that was free, or that polled, is asked whom it waited for as a chain asks it. */
static bool weigh_hand_over(struct sharing *sharing, const struct wly_thread_history *thread,
                            const struct wly_delay *delay, const struct wly_intervals *times,
                            struct whylate_step own)
{
    struct wly_step_store scratch = {0};
    struct wly_leads leads = wly_describe_step(sharing->history, thread, times, 0, &scratch, &own);
    wly_find_sender(sharing->history, &delay->from, thread, &own, &leads);
    bool is_awaiting = delay->cause == WHYLATE_CAUSE_AWAITING;
    bool is_led = leads.all.count && (is_awaiting || leads.all.items->tie == WHYLATE_TIE_SENDER);
    uint64_t led_ns = 0;
    for (size_t i = 0; i < leads.all.count; i++) {
        led_ns += wly_intervals_ns(&leads.all.items[i].times);
    }
    sharing->path[sharing->depth++] = thread->tid;
    for (size_t i = 0; is_led && i < leads.all.count; i++) {
        struct wly_lead *lead = &leads.all.items[i];
        for (size_t n = 0; n < lead->times.all.count; n++) {
            lead->times.all.items[n].weight = (double)delay->lateness_ns / (double)led_ns;
        }
        blame_lead(sharing, thread->input, lead);
    }
    sharing->depth--;
    if (is_awaiting && !is_led) {
        own.ns = delay->lateness_ns;
        own.ending = WHYLATE_ENDS_AT_EDGE;
        add_leaf(sharing, &own, (double)delay->lateness_ns);
    }
    wly_leads_free(&leads);
    wly_step_store_free(&scratch);
    return is_led || is_awaiting;
}

static bool weigh_own_time(struct sharing *sharing, const struct wly_thread_history *thread,
                           const struct wly_delay *delay, struct whylate_step own)
{
    own.start_ns = delay->from.sent_ns;
    own.end_ns = delay->end_ns;
    const struct wly_silence *silence = wly_silence_over(thread, own.start_ns, own.end_ns);
    if (silence && silence->time_ns == own.end_ns) {
        own.start_ns = WLY_MAX(own.start_ns, silence->since_ns); /* past any that were ahead */
    }
    struct wly_interval whole = {own.start_ns, own.end_ns, 1};
    struct wly_intervals times = {.all = {.items = &whole, .count = 1}};
    if ((delay->cause == WHYLATE_CAUSE_AWAITING || delay->from.stream != delay->stream) &&
        weigh_hand_over(sharing, thread, delay, &times, own)) {
        return true;
    }
    enum whylate_thread_state state = delay->cause == WHYLATE_CAUSE_THROTTLED
                                          ? WHYLATE_STATE_THROTTLED
                                          : (enum whylate_thread_state)delay->cause;
    return add_stalls(sharing, delay->stream, wly_intervals_in_state(&times, thread, state),
                      (double)delay->lateness_ns);
}

static void weigh(struct sharing *sharing, const struct wly_delay *delay)
{
    bool is_queued = delay->cause == WHYLATE_CAUSE_QUEUED;
    struct whylate_step step = {.cause = delay->cause, .ns = delay->lateness_ns};
    const struct wly_thread_history *thread =
        wly_step_on_stream(sharing->history, &step, delay->stream);
    if (thread && thread->spans.count && wly_delay_since_ns(delay) >= sharing->since_ns &&
        delay->end_ns <= sharing->until_ns) {
        bool is_own = delay->cause == WHYLATE_CAUSE_AWAITING ||
                      (wly_is_a_state(delay->cause) && delay->cause != WHYLATE_CAUSE_UNKNOWN);
        if (is_queued ? weigh_queueing(sharing, thread, delay)
                      : is_own && weigh_own_time(sharing, thread, delay, step)) {
            return;
        }
    }
    if (delay->is_verdicts) {
        sharing->chains_ns += (double)delay->lateness_ns;
    } else {
        step.cause = is_queued ? delay->backlog_cause : delay->cause;
        add_leaf(sharing, &step, (double)delay->lateness_ns);
    }
}

static int latest_first(const void *left, const void *right)
{
    const struct leaf *a = left;
    const struct leaf *b = right;
    int order = WLY_COMPARE(b->lateness_ns, a->lateness_ns);
    order = order ? order : WLY_COMPARE(a->step.start_ns, b->step.start_ns);
    return order ? order : WLY_COMPARE(a->step.cause, b->step.cause);
}

/* The least roots, as long as they make up under a tenth together, are noise around the others. */
static struct wly_blames keep_shares(struct sharing *sharing, struct wly_step_store *store)
{
    struct leaf *leaves = sharing->leaves.items;
    size_t count = sharing->leaves.count;
    double all_ns = sharing->chains_ns;
    for (size_t i = 0; i < count; i++) {
        all_ns += leaves[i].lateness_ns;
    }
    if (count) {
        qsort(leaves, count, sizeof *leaves, latest_first);
    }
    double kept_ns = all_ns;
    while (count && all_ns - kept_ns + leaves[count - 1].lateness_ns < all_ns / WLY_REAL_PART) {
        kept_ns -= leaves[--count].lateness_ns;
    }
    struct wly_blames blames = {0};
    if (sharing->chains_ns > 0 || !count) {
        *WLY_APPEND(&blames.all) =
            (struct wly_blame){NULL, count ? sharing->chains_ns / kept_ns : 1};
    }
    for (size_t i = 0; i < count; i++) {
        *WLY_APPEND(&blames.all) =
            (struct wly_blame){wly_step_store_copy(store, &leaves[i].step, sizeof leaves->step),
                               leaves[i].lateness_ns / kept_ns};
    }
    return blames;
}

struct wly_blames wly_share_blame(const struct wly_history *history, uint64_t since_ns,
                                  uint64_t until_ns, const struct wly_delays *delays,
                                  struct wly_step_store *store)
{
    struct sharing sharing = {.history = history, .since_ns = since_ns, .until_ns = until_ns};
    for (size_t i = 0; i < delays->all.count; i++) {
        weigh(&sharing, &delays->all.items[i]);
    }
    for (uint32_t stream = 0; stream < sharing.stalls.count; stream++) {
        if (sharing.stalls.items[stream].all.count) {
            blame_stream(&sharing, stream, &sharing.stalls.items[stream]);
        }
        free(sharing.stalls.items[stream].all.items);
    }
    struct wly_blames blames = keep_shares(&sharing, store);
    free(sharing.stalls.items);
    free(sharing.leaves.items);
    return blames;
}
