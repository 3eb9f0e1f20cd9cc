/*
 * A wait on a link is explained by what the link's receiver did meanwhile, and so on downstream:
 *
 *     r0 is refused by r0->r1;  r1 leaves that head, as r1->dram is full;  dram leaves its head
 *
 * Once a stall is over, its backlog delays others, and nothing downstream stands still. The chain
 * then goes back in time instead, through the transactions that went ahead and had waited longer.
 *
 * A unit that shows no reason may still have waited for another. suspects.h says how that is told.
 */
#include "cause/backpressure.h"

#include "cause/suspects.h"

/* A reason explains a wait if it fills a quarter of it. Less is ordinary traffic: under load every
 * link loses a cycle here and there. */
#define LEAST_PART 4.0

/* Those ahead are a backlog if a third of them had waited half as long, or more. Where two links
 * merge, the backlog is every second transaction. */
#define LEAST_BACKLOG_PART 3U

/* A backlog drains for several times as long as any transaction waits in it. */
#define LOOK_BACK_WAITS 32.0
#define MOST_JUMPS 256

/* Suspects that one chain may follow. Past these, the output is unknown. */
#define MOST_TRIALS 256

/* Those ahead of a transaction in a unit's own queue are told by when they came, up to this long
 * before it. */
#define LOOK_BACK_CYCLES 4096U

/* At the end of a trace, shorter waits are traffic that the end cut off. */
#define LEAST_DEADLOCK_CYCLES 16U
#define LEAST_STANDSTILL_CYCLES 64U

static struct wly_link_stall stall_of(const struct wly_hold *hold)
{
    return (struct wly_link_stall){.longest = *hold,
                                   .since_ns = hold->since_ns,
                                   .until_ns = hold->until_ns,
                                   .ns = wly_hold_ns(hold),
                                   .since_ticks = hold->since_ticks,
                                   .until_ticks = hold->until_ticks,
                                   .cycles = hold->until_ticks - hold->since_ticks};
}

static void add_to_stall(struct wly_link_stall *stall, const struct wly_hold *hold)
{
    stall->longest = wly_hold_ns(hold) > wly_hold_ns(&stall->longest) ? *hold : stall->longest;
    stall->until_ns = hold->until_ns;
    stall->until_ticks = hold->until_ticks;
    stall->ns += wly_hold_ns(hold);
    stall->cycles += hold->until_ticks - hold->since_ticks;
}

static bool has_reason_of(const struct wly_hold *hold, const struct wly_hold *other)
{
    const bool both_lost = hold->cause == WLY_WAIT_ARBITRATION && other->cause == hold->cause;
    return hold->stream == other->stream && hold->activity == other->activity &&
           hold->is_unshown == other->is_unshown &&
           (both_lost ||
            (hold->on == other->on && (hold->cause == other->cause || hold->on != WLY_NO_LINK) &&
             hold->cause != WLY_WAIT_ARBITRATION && other->cause != WLY_WAIT_ARBITRATION));
}

/* The reason that fills most of a time. Returns how much of it, or 0. */
static double weigh(const struct wly_holds *holds, double since_ns, double until_ns,
                    struct wly_link_stall *heaviest)
{
    struct weighed {
        struct wly_link_stall stall;
        double ns;
    };
    WLY_ARRAY(struct weighed) reasons = {0};
    double most_ns = 0;
    for (size_t i = WLY_FIRST_PAST(&holds->all, until_ns, since_ns);
         i < holds->all.count && holds->all.items[i].since_ns < until_ns; i++) {
        const struct wly_hold *hold = &holds->all.items[i];
        size_t at = 0;
        while (at < reasons.count && !has_reason_of(hold, &reasons.items[at].stall.longest)) {
            at++;
        }
        if (at == reasons.count) {
            *WLY_APPEND(&reasons) = (struct weighed){stall_of(hold), 0};
        } else {
            add_to_stall(&reasons.items[at].stall, hold);
        }
        reasons.items[at].ns += wly_hold_overlap_ns(hold, since_ns, until_ns);
    }
    for (size_t i = 0; i < reasons.count; i++) {
        if (reasons.items[i].ns > most_ns) {
            most_ns = reasons.items[i].ns;
            *heaviest = reasons.items[i].stall;
        }
    }
    free(reasons.items);
    return most_ns;
}

bool wly_first_stall(struct wly_link_history *history, const struct whylate_journey *journey,
                     const char *cause, struct wly_link_stall *first)
{
    const struct whylate_hop *hop = journey->verdict.hop;
    struct wly_holds holds = {0};
    bool is_in_hop = false;
    bool is_open = false;
    for (size_t i = 0; i < journey->record_count && !is_open; i++) {
        const struct whylate_record *record = journey->records[i];
        const struct whylate_record *previous =
            i > 0 && journey->records[i - 1]->id == record->id ? journey->records[i - 1] : NULL;
        struct wly_hold hold;
        if (wly_hold_of(history, record, previous, &hold)) {
            is_open = hold.is_open && journey->status != WHYLATE_DROPPED;
            holds.all.count = is_open ? 0 : holds.all.count;
            if (is_open || (is_in_hop && strcmp(wly_wait_cause_name(hold.cause), cause) == 0)) {
                *WLY_APPEND(&holds.all) = hold;
            }
        }
        is_in_hop = hop && (is_in_hop ? record != hop->to_record : record == hop->from_record);
    }
    const bool is_found = weigh(&holds, 0, __builtin_inf(), first) > 0;
    free(holds.all.items);
    return is_found;
}

void wly_stall_times(const struct wly_link_stall *first, uint64_t *since_ns, uint64_t *until_ns)
{
    const double length_ns = first->until_ns - first->since_ns;
    const double until = first->until_ns + length_ns + 1;
    *since_ns = (uint64_t)WLY_MAX(first->since_ns - LOOK_BACK_WAITS * length_ns, 0);
    *until_ns = first->longest.is_open || until >= 0x1p64 ? UINT64_MAX : (uint64_t)until;
}

static bool leads_on(const struct wly_link_stall *stall)
{
    return stall->longest.on != WLY_NO_LINK && stall->longest.cause != WLY_WAIT_ARBITRATION;
}

static const struct wly_hold *open_stall_of(const struct wly_link_past *link)
{
    const struct wly_hold *last =
        link && link->stalls.all.count ? &link->stalls.all.items[link->stalls.all.count - 1] : NULL;
    return last && last->is_open ? last : NULL;
}

/* Units that wait in a circle never move again. If these did, the first to move was not waiting for
 * the next, and is the root. */
static enum whylate_ending close_circle(struct wly_stalls *chain, size_t first)
{
    size_t earliest = first;
    bool are_open = true;
    for (size_t i = first; i < chain->all.count; i++) {
        const struct wly_link_stall *member = &chain->all.items[i];
        are_open &= member->longest.is_open;
        earliest = member->until_ns < chain->all.items[earliest].until_ns ? i : earliest;
    }
    if (are_open) {
        return WHYLATE_ENDS_AT_DEADLOCK;
    }
    chain->all.count = earliest + 1;
    chain->all.items[earliest].longest.on = WLY_NO_LINK;
    return WHYLATE_ENDS_AT_WORK;
}

/* Extends the chain downstream. It ends at work only if some unit left a head waiting by itself. */
static enum whylate_ending descend(const struct wly_link_history *history, struct wly_stalls *chain)
{
    const size_t start = chain->all.count - 1;
    const double least_ns = chain->all.items[start].ns / LEAST_PART;
    double until_ns = chain->all.items[start].until_ns;
    while (leads_on(&chain->all.items[chain->all.count - 1])) {
        const struct wly_link_stall last = chain->all.items[chain->all.count - 1];
        for (size_t i = start; i < chain->all.count; i++) {
            const struct wly_hold *known = &chain->all.items[i].longest;
            if (known->link == last.longest.on && known->link != known->on) {
                return close_circle(chain, i);
            }
        }
        const struct wly_link_past *link =
            wly_link_past_of(history, last.longest.stream, last.longest.on);
        struct wly_link_stall next;
        until_ns = WLY_MIN(until_ns, last.until_ns);
        if (last.longest.is_open && open_stall_of(link)) {
            next = stall_of(open_stall_of(link));
        } else if (!link ||
                   weigh(&link->stalls, last.since_ns, until_ns, &next) <
                       WLY_MAX(least_ns, WLY_MIN(last.ns, until_ns - last.since_ns) / LEAST_PART)) {
            return WHYLATE_ENDS_AT_EDGE;
        }
        next.tie = WHYLATE_TIE_RECEIVER;
        *WLY_APPEND(&chain->all) = next;
    }
    return chain->all.items[chain->all.count - 1].longest.cause == WLY_WAIT_ARBITRATION
               ? WHYLATE_ENDS_AT_EDGE
               : WHYLATE_ENDS_AT_WORK;
}

/* Of the transactions that left the link while `waiting` waited, the one that had been held up for
 * longest, if they are a backlog and that was longer. */
static const struct wly_hold *worst_ahead(const struct wly_link_history *history,
                                          const struct wly_link_past *link,
                                          const struct wly_link_stall *waiting)
{
    const struct wly_hold *worst = NULL;
    size_t count = 0;
    size_t delayed = 0;
    for (size_t i = WLY_FIRST_PAST(&link->passages, time_ns, waiting->since_ns);
         i < link->passages.count && link->passages.items[i].time_ns <= waiting->until_ns; i++) {
        const struct wly_passage *passage = &link->passages.items[i];
        const struct wly_hold *hold =
            wly_longest_hold_of(history, waiting->longest.stream, passage->id);
        count++;
        if (hold && hold->until_ns <= passage->time_ns && passage->id != waiting->longest.id) {
            delayed += 2 * wly_hold_ns(hold) >= waiting->ns;
            worst = !worst || wly_hold_ns(hold) > wly_hold_ns(worst) ? hold : worst;
        }
    }
    const bool is_backlog = delayed >= 2 && delayed * LEAST_BACKLOG_PART >= count;
    return is_backlog && wly_hold_ns(worst) > waiting->ns ? worst : NULL;
}

static const struct wly_hold *look_ahead(const struct wly_link_history *history,
                                         const struct wly_stalls *chain, size_t start)
{
    const struct wly_link_stall *waiting = &chain->all.items[start];
    const struct wly_hold *worst = NULL;
    for (size_t i = start; i < chain->all.count; i++) {
        const struct wly_hold *step = &chain->all.items[i].longest;
        const struct wly_link_past *link = wly_link_past_of(history, step->stream, step->on);
        const struct wly_hold *hold = link ? worst_ahead(history, link, waiting) : NULL;
        worst = hold && (!worst || wly_hold_ns(hold) > wly_hold_ns(worst)) ? hold : worst;
    }
    return worst;
}

/* Each transaction on the way back has waited longer than the last, and only the earliest stays in
 * the chain. Without a root at the end of it, the chain stays as it was. */
static void go_back(const struct wly_link_history *history, struct wly_stalls *chain)
{
    const size_t own_count = chain->all.count;
    const struct wly_hold *ahead = look_ahead(history, chain, 0);
    for (int jumps = 0; ahead && jumps < MOST_JUMPS; jumps++) {
        chain->all.count = own_count;
        *WLY_APPEND(&chain->all) = stall_of(ahead);
        chain->all.items[own_count].tie = WHYLATE_TIE_AHEAD;
        chain->ending = descend(history, chain);
        if (chain->ending != WHYLATE_ENDS_AT_EDGE) {
            return;
        }
        ahead = look_ahead(history, chain, own_count);
    }
    chain->all.count = own_count;
}

/* A receiver that leaves nothing waiting may still be too slow, by its clock or its link's size. */
static void end_at_full_rate(const struct wly_link_history *history, struct wly_stalls *chain)
{
    const struct wly_link_stall last = chain->all.items[chain->all.count - 1];
    const struct wly_link_past *link =
        wly_link_past_of(history, last.longest.stream, last.longest.on);
    if (!link || !link->receiver || history->has_loss) {
        return;
    }
    struct wly_link_stall receiver = last;
    receiver.longest = (struct wly_hold){.stream = link->receiver - 1,
                                         .cause = WLY_WAIT_BACKPRESSURE,
                                         .link = link->number,
                                         .on = WLY_NO_LINK};
    receiver.cycles = 0;
    receiver.tie = WHYLATE_TIE_RECEIVER;
    receiver.is_at_full_rate = true;
    *WLY_APPEND(&chain->all) = receiver;
    chain->ending = WHYLATE_ENDS_AT_WORK;
}

/* Goes on from the chain's only step, as far as the records lead. */
static void follow_records(const struct wly_link_history *history, struct wly_stalls *chain)
{
    chain->ending = descend(history, chain);
    if (chain->ending == WHYLATE_ENDS_AT_EDGE) {
        go_back(history, chain);
    }
    if (chain->ending == WHYLATE_ENDS_AT_EDGE &&
        leads_on(&chain->all.items[chain->all.count - 1])) {
        end_at_full_rate(history, chain);
    } else if (chain->ending == WHYLATE_ENDS_AT_EDGE) {
        chain->ending = WHYLATE_ENDS_AT_WORK; /* the unit served others */
    }
    if (chain->all.items[chain->all.count - 1].longest.is_unshown) {
        chain->ending = WHYLATE_ENDS_AT_EDGE;
    }
}

/* Whether, from `since_ns` on, the link never paused for most of the stall's length. */
static bool keeps_moving(const struct wly_link_past *link, const struct wly_link_stall *stall,
                         double since_ns)
{
    double last_ns = WLY_MAX(since_ns, stall->since_ns);
    double pause_ns = 0;
    for (size_t i = WLY_FIRST_PAST(&link->passages, time_ns, last_ns);
         i < link->passages.count && link->passages.items[i].time_ns < stall->until_ns; i++) {
        pause_ns = WLY_MAX(pause_ns, link->passages.items[i].time_ns - last_ns);
        last_ns = link->passages.items[i].time_ns;
    }
    return 2 * WLY_MAX(pause_ns, stall->until_ns - last_ns) <= stall->until_ns - stall->since_ns;
}

/* A unit has stalled if, for most of the wait, it took nothing from the link, or sent nothing. */
static bool is_busy(const struct wly_link_history *history, const struct wly_link_stall *root)
{
    const struct wly_hold *hold = &root->longest;
    if (hold->activity || hold->is_open) {
        return false;
    }
    bool is = root->is_at_full_rate || leads_on(root) ||
              (hold->cause != WLY_WAIT_BACKPRESSURE && hold->cause != WLY_WAIT_OWN);
    const struct wly_link_past *input = wly_link_past_of(history, hold->stream, hold->link);
    for (size_t i = 0; !is && !input && i < history->links.count; i++) {
        const struct wly_link_past *link = history->links.items[i];
        is = wly_is_output_of(history, link, hold->stream) && keeps_moving(link, root, 0);
    }
    return is || (input && keeps_moving(input, root, 0));
}

/* The units whose suspects are being followed, the latest first. */
struct trail {
    uint32_t stream;
    const struct trail *before;
};

struct pursuit {
    const struct wly_link_history *history;
    int trials_left;
};

static struct wly_link_stall *root_of(const struct wly_stalls *chain)
{
    return &chain->all.items[chain->all.count - 1];
}

static void drop_first_step(struct wly_stalls *chain)
{
    chain->all.items[1].tie = chain->all.items[0].tie;
    chain->all.count--;
    memmove(chain->all.items, chain->all.items + 1, chain->all.count * sizeof *chain->all.items);
}

static void look_past_root(struct pursuit *pursuit, const struct trail *before,
                           struct wly_stalls *chain);

// NOLINTBEGIN(misc-no-recursion): MOST_TRIALS bounds the depth
static struct wly_stalls try_hold(struct pursuit *pursuit, const struct trail *trail,
                                  const struct wly_hold *hold, enum whylate_tie tie)
{
    struct wly_stalls trial = {0};
    *WLY_APPEND(&trial.all) = stall_of(hold);
    trial.all.items[0].tie = tie;
    pursuit->trials_left--;
    follow_records(pursuit->history, &trial);
    look_past_root(pursuit, trail, &trial);
    if (tie == WHYLATE_TIE_TIMING && hold->cause == WLY_WAIT_QUEUED && trial.all.count > 1 &&
        trial.all.items[1].tie == WHYLATE_TIE_RECEIVER) {
        drop_first_step(&trial); /* the head of that queue says it all */
    }
    return trial;
}

static void extend(struct wly_stalls *chain, const struct wly_stalls *more)
{
    for (size_t i = 0; i < more->all.count; i++) {
        *WLY_APPEND(&chain->all) = more->all.items[i];
    }
    chain->ending = more->ending;
}

static bool have_one_root(const struct wly_link_history *history, const struct wly_stalls *chain,
                          const struct wly_stalls *other)
{
    return wly_is_one_unit(history, root_of(chain)->longest.stream, root_of(other)->longest.stream);
}

/* The chain goes on if a suspect is telling, and all lead to one root. Those that lead back to the
 * unit were held up by it, unless neither ever moved again. `has_suspect` is whether any is left.
 */
static bool follow_suspects(struct pursuit *pursuit, const struct trail *trail,
                            const struct wly_suspects *suspects, struct wly_stalls *chain,
                            bool *has_suspect)
{
    struct wly_stalls best = {0};
    bool is_telling = false;
    bool is_unsure = false;
    for (size_t i = 0; i < suspects->all.count && !is_unsure; i++) {
        const struct wly_suspect *suspect = &suspects->all.items[i];
        if (pursuit->trials_left <= 0) {
            is_unsure = true;
            break;
        }
        struct wly_stalls trial = try_hold(pursuit, trail, suspect->hold, WHYLATE_TIE_TIMING);
        if (have_one_root(pursuit->history, chain, &trial)) {
            is_unsure = suspect->hold->is_open && root_of(&trial)->tie == WHYLATE_TIE_TIMING;
        } else if (best.all.count && !have_one_root(pursuit->history, &best, &trial)) {
            is_unsure = true;
        } else if (!is_telling) {
            best.all.count = 0;
            extend(&best, &trial);
            is_telling = suspect->is_telling;
        }
        free(trial.all.items);
    }
    *has_suspect = is_unsure || best.all.count > 0;
    const bool goes_on = is_telling && !is_unsure;
    if (goes_on) {
        root_of(chain)->longest.is_unshown = false;
        extend(chain, &best);
    }
    free(best.all.items);
    return goes_on;
}

/* A stay in a unit's own queue may be the tail of a backlog, if the unit sent once it could. That
 * is told only if it leads to another unit, or to an activity. */
static bool follow_own_backlog(struct pursuit *pursuit, const struct trail *before,
                               struct wly_stalls *chain)
{
    const struct wly_link_history *history = pursuit->history;
    const struct wly_link_stall *stay = root_of(chain);
    const struct wly_hold *worst = NULL;
    for (size_t i = 0; i < history->links.count; i++) {
        const struct wly_link_past *link = history->links.items[i];
        const struct wly_hold *hold = wly_is_output_of(history, link, stay->longest.stream)
                                          ? worst_ahead(history, link, stay)
                                          : NULL;
        if (hold && (!worst || wly_hold_ns(hold) > wly_hold_ns(worst)) &&
            keeps_moving(link, stay, hold->until_ns)) {
            worst = hold;
        }
    }
    if (!worst || pursuit->trials_left <= 0) {
        return false;
    }
    struct wly_stalls trial = try_hold(pursuit, before, worst, WHYLATE_TIE_AHEAD);
    const struct wly_hold *root = &root_of(&trial)->longest;
    const bool leads_further =
        root->activity || root->is_unshown || !have_one_root(history, chain, &trial);
    if (leads_further) {
        if (trial.all.count > 1 && trial.all.items[1].tie == WHYLATE_TIE_AHEAD) {
            drop_first_step(&trial); /* only the earliest stays */
        }
        extend(chain, &trial);
    }
    free(trial.all.items);
    return leads_further;
}

static bool is_on_trail(const struct wly_link_history *history, const struct trail *trail,
                        uint32_t stream)
{
    while (trail && !wly_is_one_unit(history, trail->stream, stream)) {
        trail = trail->before;
    }
    return trail != NULL;
}

/* For a root that gave no reason, or only that it served others. Among several outputs, one that
 * the trace calls unknown stays so: whoever recorded it knew more, unless several fit and it
 * does not matter which. */
static void look_past_root(struct pursuit *pursuit, const struct trail *before,
                           struct wly_stalls *chain)
{
    const struct wly_hold wait = root_of(chain)->longest;
    if (leads_on(root_of(chain)) || wait.activity || root_of(chain)->is_at_full_rate ||
        wait.cause == WLY_WAIT_IN_FLIGHT || wait.cause == WLY_WAIT_QUEUED ||
        is_on_trail(pursuit->history, before, wait.stream)) {
        return;
    }
    const struct wly_suspects suspects = wly_find_suspects(pursuit->history, &wait);
    bool has_suspect = false;
    const bool is_settled =
        (wait.is_unshown && suspects.output_count > 1 && suspects.all.count < 2) ||
        follow_suspects(pursuit, &(struct trail){wait.stream, before}, &suspects, chain,
                        &has_suspect) ||
        (wait.cause == WLY_WAIT_OWN && follow_own_backlog(pursuit, before, chain));
    if (!is_settled && (has_suspect || suspects.was_signalled)) {
        root_of(chain)->longest.is_unshown = true;
        chain->ending = WHYLATE_ENDS_AT_EDGE;
    }
    free(suspects.all.items);
}
// NOLINTEND(misc-no-recursion)

/* Goes on from the chain's only step. */
static void follow(const struct wly_link_history *history, struct wly_stalls *chain)
{
    follow_records(history, chain);
    look_past_root(&(struct pursuit){history, MOST_TRIALS}, NULL, chain);
    root_of(chain)->is_busy = is_busy(history, root_of(chain));
}

void wly_follow_stall(const struct wly_link_history *history, const struct wly_link_stall *first,
                      struct wly_stalls *chain)
{
    chain->all.count = 0;
    *WLY_APPEND(&chain->all) = *first;
    follow(history, chain);
}

bool wly_last_stay(struct wly_link_history *history, const struct whylate_journey *journey,
                   struct wly_stay *stay)
{
    const struct whylate_record *last = NULL;
    for (size_t i = 0; i < journey->record_count; i++) {
        const struct whylate_record *record = journey->records[i];
        const struct whylate_event *event = whylate_reader_event(history->reader, record->event);
        const enum wly_link_step step = wly_link_step_of(event);
        if (event->kind != WHYLATE_KIND_STAGE || record->id != journey->id) {
            continue;
        }
        if (!last || last->stream != record->stream || step == WLY_LINK_LEFT) {
            stay->came_ticks = record->ticks;
        }
        last = step == WLY_LINK_ENTERED || step == WLY_LINK_INSIDE ? NULL : record;
    }
    const struct whylate_exact_clock *clock =
        last ? whylate_reader_stream(history->reader, last->stream)->clock : NULL;
    if (!clock || journey->status != WHYLATE_INCOMPLETE) {
        return false;
    }
    *stay = (struct wly_stay){
        .id = journey->id,
        .stream = last->stream,
        .came_ticks = stay->came_ticks,
        .seen_ticks = last->ticks,
        .needed_since_ns = (uint64_t)wly_fine_ns(
            clock, stay->came_ticks - WLY_MIN(stay->came_ticks, LOOK_BACK_CYCLES))};
    return true;
}

void wly_follow_stay(const struct wly_link_history *history, const struct wly_stay *stay,
                     struct wly_stalls *chain)
{
    const struct wly_hold *refusal = NULL;
    size_t count = 0;
    for (size_t i = 0; i < history->links.count; i++) {
        const struct wly_link_past *link = history->links.items[i];
        if (link->refusal.is_open && link->refusal.stream == stay->stream &&
            link->latest_came_ticks <= stay->came_ticks &&
            !(link->refusal.has_id && link->refusal.id == stay->id)) {
            refusal = &link->refusal;
            count++;
        }
    }
    chain->all.count = 0;
    if (!refusal || refusal->until_ticks <= stay->seen_ticks) {
        return;
    }
    struct wly_hold own = *refusal;
    own.since_ticks = WLY_MAX(own.since_ticks, stay->seen_ticks);
    own.since_ns = (double)wly_fine_ns(whylate_reader_stream(history->reader, own.stream)->clock,
                                       own.since_ticks);
    own.cause = WLY_WAIT_QUEUED;
    own.on = WLY_NO_LINK;
    own.is_unshown = count > 1;
    own.has_behind = refusal->has_id && count == 1;
    own.behind = refusal->id;
    own.has_id = true;
    own.id = stay->id;
    chain->ending = WHYLATE_ENDS_AT_EDGE;
    if (count == 1) {
        *WLY_APPEND(&chain->all) = stall_of(refusal);
        chain->all.items[0].tie = WHYLATE_TIE_AHEAD;
        follow(history, chain);
    }
    (void)WLY_APPEND(&chain->all);
    memmove(chain->all.items + 1, chain->all.items,
            (chain->all.count - 1) * sizeof *chain->all.items);
    chain->all.items[0] = stall_of(&own);
}

static uint64_t cycles_of(const struct wly_hold *hold)
{
    return hold->until_ticks - hold->since_ticks;
}

/* The link whose head the open wait of this one's head is for. */
static const struct wly_link_past *next_in_line(const struct wly_link_history *history,
                                                const struct wly_link_past *link)
{
    const struct wly_hold *hold = open_stall_of(link);
    const bool waits =
        hold && hold->cause != WLY_WAIT_ARBITRATION && cycles_of(hold) >= LEAST_DEADLOCK_CYCLES;
    return waits ? wly_link_past_of(history, hold->stream, hold->on) : NULL;
}

/* Each link waits for at most one other, so a walk that meets itself has found a circle. */
void wly_find_standstills(const struct wly_link_history *history,
                          void (*found)(const struct wly_stalls *members, void *context),
                          void *context)
{
    struct wly_map walk_of = {0};
    struct wly_stalls members = {0};
    for (size_t walk = 1; walk <= history->links.count; walk++) {
        const struct wly_link_past *link = history->links.items[walk - 1];
        const struct wly_hold *hold = open_stall_of(link);
        members.all.count = 0;
        if (hold && hold->on == WLY_NO_LINK && hold->cause == WLY_WAIT_BACKPRESSURE &&
            cycles_of(hold) >= LEAST_STANDSTILL_CYCLES) {
            *WLY_APPEND(&members.all) = stall_of(hold);
            members.ending = WHYLATE_ENDS_AT_WORK;
            found(&members, context);
            continue;
        }
        for (; link && !wly_map_get(&walk_of, (uintptr_t)link, 0);
             link = next_in_line(history, link)) {
            wly_map_put(&walk_of, (uintptr_t)link, 0, walk);
        }
        if (!link || wly_map_get(&walk_of, (uintptr_t)link, 0) != walk) {
            continue;
        }
        const struct wly_link_past *member = link;
        do {
            *WLY_APPEND(&members.all) = stall_of(open_stall_of(member));
            member = next_in_line(history, member);
        } while (member != link);
        members.ending = WHYLATE_ENDS_AT_DEADLOCK;
        found(&members, context);
    }
    free(members.all.items);
    wly_map_free(&walk_of);
}
