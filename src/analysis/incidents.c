#include "analysis/incidents.h"

#include "analysis/excess.h"
#include "cause/backpressure.h"
#include "cause/chain.h"

/* Of the episodes with one hop and cause, the worst few are always listed. So are others that stand
 * out, unless there are so many that they are routine. The rest are counted as one incident. */
#define ALWAYS_LISTED 8U
#define MOST_THAT_STAND_OUT 256U
#define MARGINS_THAT_STAND_OUT 4U /* times the distance from typical to late */
#define MESSAGES_THAT_STAND_OUT 4U

/* The next in line becomes a link's head an edge after the last has left, or two with a register.
 */
#define CYCLES_BETWEEN_HEADS 3

#define ENDING_TOGETHER_NS 1000000U
#define REACH_IN_TOTALS 4U

/* Only so many episodes of a hop and cause stay apart, with their worst journey. */
#define LEAST_TIDIED_BYTES (8U << 20)
#define JOURNEYS_KEPT (4 * MOST_THAT_STAND_OUT)

/* The episode is the slow hop of the message that it waited for, or else its own. */
static struct wly_episode episode_of(struct whylate_journey *journey)
{
    const struct whylate_verdict *verdict = &journey->verdict;
    const struct whylate_hop *hop = verdict->hop;
    const struct whylate_backlog *backlog = wly_backlog_of(verdict);
    struct wly_episode episode = {.late_count = 1, .worst = journey};
    episode.drained_ns = journey->start_ns + journey->total_ns;
    episode.lateness_ns = journey->total_ns - WLY_MIN(journey->total_ns, journey->typical_ns);
    episode.origin = (struct whylate_backlog){
        .id = journey->id,
        .from = hop->from,
        .to = hop->to,
        .stream = hop->to_record->stream,
        .cause = verdict->cause,
        .start_ns = hop->from_record->time_ns,
        .end_ns = hop->to_record->time_ns,
        .cause_ns = verdict->cause_ns,
        .cpu = hop->evidence ? hop->evidence->cpu : -1,
        .preempted_by = hop->evidence && verdict->cause == WHYLATE_CAUSE_PREEMPTED
                            ? hop->evidence->preempted_by
                            : NULL,
    };
    if (backlog && backlog->from) {
        episode.origin = *backlog;
        episode.is_pile_up = wly_backlog_is_a_pile_up(journey, backlog);
    }
    episode.start_ns = episode.origin.start_ns;
    /* A free thread awaits many things at once, which have one reason only if they end together. */
    if (episode.origin.cause == WHYLATE_CAUSE_AWAITING) {
        episode.start_ns = WLY_MAX(episode.start_ns + ENDING_TOGETHER_NS, episode.origin.end_ns) -
                           ENDING_TOGETHER_NS;
    }
    episode.end_ns = episode.origin.end_ns;
    /* A pile-up's origin is only one of its hops. It lasts while messages wait in it and are
     * served. */
    if (episode.is_pile_up) {
        episode.start_ns = WLY_MIN(episode.start_ns, hop->from_record->time_ns);
        episode.end_ns = hop->to_record->time_ns + (backlog->end_ns - backlog->start_ns);
    }
    return episode;
}

/* In hardware it is the wait that the chain will begin with. Heads that follow one another are one
 * episode if their waits are alike, so that a stall stays apart from the work on either side:
 *
 *     cycles waited   192 | 7 7 7 7 7 7 | 150 | 7 7 7
 */
static void narrow_to_wait(struct wly_episode *episode, const struct wly_link_stall *wait)
{
    const struct wly_hold *hold = &wait->longest;
    episode->lane = (struct wly_lane){hold->link, hold->on, hold->cause + 1, 0};
    double after_ns = 0;
    if (hold->link != WLY_NO_LINK && hold->link != hold->on && hold->cause != WLY_WAIT_QUEUED) {
        episode->lane.size = (65U - (unsigned)__builtin_clzll(wait->cycles)) / 2;
        after_ns = CYCLES_BETWEEN_HEADS * wait->ns / (double)wait->cycles;
    }
    episode->start_ns = (uint64_t)WLY_MIN(wait->since_ns, 0x1p63);
    episode->end_ns = (uint64_t)WLY_MIN(wait->until_ns + after_ns, 0x1p63) + 1;
}

static int compare_lanes(const struct wly_episode *a, const struct wly_episode *b)
{
    int order = WLY_COMPARE(a->origin.stream, b->origin.stream);
    order = order ? order : WLY_COMPARE(a->is_pile_up, b->is_pile_up);
    order = order ? order : WLY_COMPARE(a->lane.link, b->lane.link);
    order = order ? order : WLY_COMPARE(a->lane.on, b->lane.on);
    order = order ? order : WLY_COMPARE(a->lane.cause, b->lane.cause);
    return order ? order : WLY_COMPARE(a->lane.size, b->lane.size);
}

/* The longest stall, or the start of the pile-up. */
static int compare_origins(const struct wly_episode *a, const struct wly_episode *b)
{
    int order = a->is_pile_up ? 0 : WLY_COMPARE(b->origin.cause_ns, a->origin.cause_ns);
    order = order ? order : WLY_COMPARE(a->origin.start_ns, b->origin.start_ns);
    order = order ? order : WLY_COMPARE(a->origin.id, b->origin.id);
    order = order ? order : WLY_COMPARE(a->origin.cause, b->origin.cause);
    return order ? order : WLY_COMPARE(a->origin.cpu, b->origin.cpu);
}

static int compare_worst(const struct wly_episode *a, const struct wly_episode *b)
{
    return a->worst && b->worst ? wly_compare_worst_first(a->worst, b->worst)
                                : WLY_COMPARE(!a->worst, !b->worst);
}

static int by_lane_and_start(const void *left, const void *right)
{
    const struct wly_episode *a = left;
    const struct wly_episode *b = right;
    int order = compare_lanes(a, b);
    order = order ? order : WLY_COMPARE(a->start_ns, b->start_ns);
    return order ? order : WLY_COMPARE(b->end_ns, a->end_ns);
}

static int compare_sorts(const struct wly_episode *a, const struct wly_episode *b)
{
    int order = WLY_COMPARE(a->is_pile_up, b->is_pile_up);
    order = order ? order : WLY_COMPARE(a->origin.cause, b->origin.cause);
    order = order || a->origin.to == b->origin.to ? order : strcmp(a->origin.to, b->origin.to);
    return order || a->origin.from == b->origin.from ? order
                                                     : strcmp(a->origin.from, b->origin.from);
}

static int by_sort_and_worst(const void *left, const void *right)
{
    int order = compare_sorts(left, right);
    return order ? order : compare_worst(left, right);
}

static struct wly_episode_rest *rest_of(struct wly_episode *episode)
{
    return episode->rest ? episode->rest : (episode->rest = wly_allocate(1, sizeof *episode->rest));
}

static void forget_journeys(struct wly_episode *episode)
{
    if (episode->rest) {
        free(episode->rest->delays.all.items);
        free(episode->rest->blames.all.items);
    }
    free(episode->rest);
    free(episode->worst);
    episode->rest = NULL;
    episode->worst = NULL;
}

static void take_delays(struct wly_episode *episode, const struct wly_episode *other)
{
    struct wly_delays *delays = &rest_of(episode)->delays;
    if (other->worst) {
        wly_delays_add(delays, other->worst);
    }
    for (size_t i = 0; other->rest && i < other->rest->delays.all.count; i++) {
        *WLY_APPEND(&delays->all) = other->rest->delays.all.items[i];
    }
    if (delays->all.count > 2 * WLY_SAMPLED_DELAYS - WLY_SAMPLED_DELAYS / 4) {
        wly_delays_sample(delays);
    }
}

static void absorb(struct wly_episode *episode, struct wly_episode *other)
{
    episode->late_count += other->late_count;
    episode->lateness_ns += other->lateness_ns;
    episode->end_ns = WLY_MAX(episode->end_ns, other->end_ns);
    episode->drained_ns = WLY_MAX(episode->drained_ns, other->drained_ns);
    /* A stall and a pile-up are one only by their root, and then told as the worse of them. */
    if ((other->is_pile_up == episode->is_pile_up ? compare_origins(other, episode)
                                                  : compare_worst(other, episode)) < 0) {
        episode->origin = other->origin;
        episode->is_pile_up = other->is_pile_up;
    }
    if (compare_worst(other, episode) < 0) {
        struct whylate_journey *lesser = episode->worst;
        episode->worst = other->worst;
        other->worst = lesser;
    }
    if (episode->worst) {
        take_delays(episode, other);
    }
    forget_journeys(other);
}

/* Makes one of episodes that overlap in a lane of a stream, and leaves them by sort, the worst
 * first. */
static void join(struct wly_incidents *incidents)
{
    struct wly_episode *episodes = incidents->episodes.items;
    if (!incidents->episodes.count) {
        return;
    }
    qsort(episodes, incidents->episodes.count, sizeof *episodes, by_lane_and_start);
    size_t kept = 0;
    for (size_t i = 0; i < incidents->episodes.count; i++) {
        if (kept && compare_lanes(&episodes[kept - 1], &episodes[i]) == 0 &&
            episodes[i].start_ns < episodes[kept - 1].end_ns) {
            absorb(&episodes[kept - 1], &episodes[i]);
        } else {
            episodes[kept++] = episodes[i];
        }
    }
    incidents->episodes.count = kept;
    qsort(episodes, kept, sizeof *episodes, by_sort_and_worst);
}

const struct whylate_step *wly_episode_root(const struct wly_episode *episode)
{
    const struct whylate_journey *worst = episode->worst;
    return worst && worst->chain_count ? &worst->chain[worst->chain_count - 1] : NULL;
}

static struct wly_delays delays_of(const struct wly_episode *episode)
{
    struct wly_episode_rest all = {0};
    take_delays(&(struct wly_episode){.rest = &all}, episode);
    wly_delays_sample(&all.delays);
    return all.delays;
}

/* Those that queued behind a stall are waiting from a little before its worst journey to a little
 * after. Any that lie further out count towards the root of its chain. */
void wly_episode_times(const struct wly_episode *episode, uint64_t *since_ns, uint64_t *until_ns)
{
    const struct whylate_journey *worst = episode->worst;
    wly_chain_times(worst, since_ns, until_ns);
    uint64_t reach_ns = WLY_MIN(worst->total_ns, UINT64_MAX / REACH_IN_TOTALS) * REACH_IN_TOTALS;
    uint64_t earliest_ns = *since_ns - WLY_MIN(*since_ns, reach_ns);
    uint64_t latest_ns = *until_ns + WLY_MIN(UINT64_MAX - *until_ns, reach_ns);
    struct wly_delays delays = delays_of(episode);
    for (size_t i = 0; i < delays.all.count; i++) {
        const struct wly_delay *delay = &delays.all.items[i];
        uint64_t start_ns = wly_delay_since_ns(delay);
        if (start_ns >= earliest_ns && delay->end_ns < latest_ns) {
            *since_ns = WLY_MIN(*since_ns, start_ns);
            *until_ns = WLY_MAX(*until_ns, delay->end_ns + 1);
        }
    }
    free(delays.all.items);
}

/* A chain that ends in the worst message's own time explains that cause, and the queue behind it.
 * It says nothing of a message that was slow meanwhile for another cause, as rows of a table can
 * be. */
static void keep_other_causes_apart(const struct wly_episode *episode, struct wly_delays *delays)
{
    const struct whylate_step *root = wly_episode_root(episode);
    if (!root || root != episode->worst->chain || root->clock ||
        episode->worst->verdict.cause == WHYLATE_CAUSE_QUEUED) {
        return;
    }
    for (size_t i = 0; i < delays->all.count; i++) {
        struct wly_delay *delay = &delays->all.items[i];
        delay->is_verdicts &=
            delay->cause == WHYLATE_CAUSE_QUEUED || delay->cause == episode->worst->verdict.cause;
    }
}

void wly_episode_share_out(struct wly_episode *episode, const struct wly_history *history,
                           struct wly_step_store *store)
{
    uint64_t since_ns = 0;
    uint64_t until_ns = 0;
    if (history->threads.count) {
        wly_episode_times(episode, &since_ns, &until_ns);
    }
    struct wly_delays delays = delays_of(episode);
    keep_other_causes_apart(episode, &delays);
    struct wly_blames blames = wly_share_blame(history, since_ns, until_ns, &delays, store);
    free(delays.all.items);
    if (blames.all.count > 1 || blames.all.items->root) {
        rest_of(episode)->blames = blames;
    } else {
        free(blames.all.items);
    }
}

/* Only a root that did something can be shared: a free thread awaits many things at once. */
static const struct whylate_step *shared_root(const struct wly_episode *episode)
{
    const struct whylate_step *root = wly_episode_root(episode);
    return root && (root->tid || root->clock) && root->cause != WHYLATE_CAUSE_AWAITING &&
                   root->cause != WHYLATE_CAUSE_UNKNOWN
               ? root
               : NULL;
}

/* Not if the chain leads on to a wait that is longer than the whole row. */
static bool is_a_row(const struct wly_episode *episode)
{
    const struct whylate_step *root = wly_episode_root(episode);
    return episode->lane.size && episode->late_count > 1 && !root->activity &&
           root->ns < episode->end_ns - episode->start_ns;
}

bool wly_episode_is_congestion(const struct wly_episode *episode)
{
    const struct whylate_step *root = wly_episode_root(episode);
    return root && root->clock && (root->is_busy || is_a_row(episode));
}

/* The chain of a row is that of one of its waits, and its root stands for all. */
static struct wly_window time_of_root(const struct wly_episode *episode)
{
    const struct whylate_step *root = wly_episode_root(episode);
    return is_a_row(episode) ? (struct wly_window){episode->start_ns, episode->end_ns}
                             : (struct wly_window){root->start_ns, root->end_ns};
}

/* Congestion is kept apart from stalls, since it may last from one to the next. */
static int compare_roots(const struct wly_episode *left, const struct wly_episode *right)
{
    const struct whylate_step *a = shared_root(left);
    const struct whylate_step *b = shared_root(right);
    if (!a || !b) {
        return WLY_COMPARE(!a, !b);
    }
    int order = WLY_COMPARE(a->tid, b->tid);
    order = order ? order : WLY_COMPARE(a->pid, b->pid);
    order = order || a->tid ? order : strcmp(a->role, b->role);
    return order ? order
                 : WLY_COMPARE(wly_episode_is_congestion(left), wly_episode_is_congestion(right));
}

static int by_root_and_start(const void *left, const void *right)
{
    int order = compare_roots(left, right);
    order = order || !shared_root(left)
                ? order
                : WLY_COMPARE(time_of_root(left).since_ns, time_of_root(right).since_ns);
    return order ? order : by_lane_and_start(left, right);
}

void wly_incidents_group_by_root(struct wly_incidents *incidents)
{
    struct wly_episode *episodes = incidents->episodes.items;
    if (!incidents->episodes.count) {
        return;
    }
    qsort(episodes, incidents->episodes.count, sizeof *episodes, by_root_and_start);
    struct wly_window latest = {0, 0}; /* of the group's roots, the one that ends last */
    for (size_t i = 0; i < incidents->episodes.count && shared_root(&episodes[i]); i++) {
        struct wly_window own = time_of_root(&episodes[i]);
        /* A unit's stall may be recorded in parts, where it was also held up for a while. */
        bool is_one =
            shared_root(&episodes[i])->clock
                ? own.since_ns <= latest.until_ns
                : wly_overlap_ns(own.since_ns, own.until_ns, latest.since_ns, latest.until_ns) * 2 >
                      WLY_MIN(own.until_ns - own.since_ns, latest.until_ns - latest.since_ns);
        bool joins = is_one && i && compare_roots(&episodes[i - 1], &episodes[i]) == 0;
        episodes[i].joins_previous = joins;
        latest = joins && own.until_ns <= latest.until_ns ? latest : own;
    }
}

void wly_incidents_join_by_root(struct wly_incidents *incidents)
{
    struct wly_episode *episodes = incidents->episodes.items;
    size_t kept = 0;
    for (size_t i = 0; i < incidents->episodes.count; i++) {
        if (kept && episodes[i].joins_previous) {
            absorb(&episodes[kept - 1], &episodes[i]);
        } else {
            episodes[kept++] = episodes[i];
        }
    }
    incidents->episodes.count = kept;
}

/* The rest of its sort on its stream. It joins no other episode. */
static void fold(struct wly_episode *rest, const struct wly_episode *episode)
{
    rest->folded += 1 + episode->folded;
    rest->late_count += episode->late_count;
    rest->lateness_ns += episode->lateness_ns;
    rest->origin = compare_origins(episode, rest) < 0 ? episode->origin : rest->origin;
}

static bool is_within(const struct wly_episode *episode, const struct wly_window *settled)
{
    return !settled || episode->is_whole ||
           (episode->start_ns >= settled[episode->origin.stream].since_ns &&
            episode->end_ns < settled[episode->origin.stream].until_ns);
}

void wly_incidents_tidy(struct wly_incidents *incidents, const struct wly_window *settled)
{
    join(incidents);
    struct wly_episode *episodes = incidents->episodes.items;
    struct wly_map rest_by_stream = {0};
    size_t kept = 0;
    incidents->kept_bytes = 0;
    for (size_t i = 0, rank = 0, whole = 0; i < incidents->episodes.count; i++, rank++) {
        struct wly_episode episode = episodes[i];
        if (kept && compare_sorts(&episodes[kept - 1], &episode) != 0) {
            rank = whole = 0;
            wly_map_free(&rest_by_stream);
        }
        episode.is_whole = is_within(&episode, settled);
        bool is_folded = episode.is_whole && (whole++ >= JOURNEYS_KEPT || !episode.worst);
        if (is_folded || rank >= 2 * JOURNEYS_KEPT) {
            forget_journeys(&episode);
        }
        uint64_t rest_at = is_folded ? wly_map_get(&rest_by_stream, episode.origin.stream, 0) : 0;
        if (rest_at) {
            fold(&episodes[rest_at - 1], &episode);
            continue;
        }
        if (is_folded) {
            episode.start_ns = episode.end_ns = UINT64_MAX;
            wly_map_put(&rest_by_stream, episode.origin.stream, 0, kept + 1);
        }
        episodes[kept++] = episode;
        incidents->kept_bytes +=
            sizeof episode + (episode.worst ? wly_journey_bytes(episode.worst) : 0);
    }
    wly_map_free(&rest_by_stream);
    incidents->episodes.count = kept;
    incidents->tidy_at_bytes = incidents->kept_bytes;
}

bool wly_incidents_are_untidy(const struct wly_incidents *incidents)
{
    return incidents->kept_bytes >
           incidents->tidy_at_bytes + incidents->tidy_at_bytes / 2 + LEAST_TIDIED_BYTES;
}

void wly_incidents_add(struct wly_incidents *incidents, struct whylate_journey *late,
                       const struct wly_vocabulary *vocabulary, const struct whylate_reader *reader)
{
    ++*WLY_AT(&incidents->late_by_kind, late->kind);
    incidents->kept_bytes += wly_journey_bytes(late);
    struct wly_episode *episode = WLY_APPEND(&incidents->episodes);
    *episode = episode_of(late);
    episode->is_of_hardware = whylate_reader_stream(reader, episode->origin.stream)->clock;
    incidents->waits.reader = reader;
    incidents->waits.texts = &incidents->activities;
    struct wly_link_stall wait;
    if (episode->is_of_hardware &&
        wly_first_stall(&incidents->waits, late,
                        vocabulary->causes.texts.items[late->verdict.cause], &wait)) {
        narrow_to_wait(episode, &wait);
    }
}

void wly_incidents_merge(struct wly_incidents *into, struct wly_incidents *from)
{
    for (size_t kind = 0; kind < from->late_by_kind.count; kind++) {
        *WLY_AT(&into->late_by_kind, kind) += from->late_by_kind.items[kind];
    }
    for (size_t i = 0; i < from->episodes.count; i++) {
        *WLY_APPEND(&into->episodes) = from->episodes.items[i];
    }
    from->episodes.count = 0;
    wly_incidents_free(from);
}

static bool stands_out(const struct wly_episode *episode, const struct wly_tally *baseline)
{
    const struct whylate_journey *worst = episode->worst;
    if (!worst) {
        return false;
    }
    const struct wly_kind_tally *kind = wly_tally_kind(baseline, worst->kind);
    uint64_t span = wly_span(worst->total_ns, worst->total_ps, baseline->has_ps);
    uint64_t margin = kind->late_span - WLY_MIN(kind->late_span, kind->typical_span);
    return episode->late_count >= MESSAGES_THAT_STAND_OUT ||
           (span - WLY_MIN(span, kind->typical_span)) / MARGINS_THAT_STAND_OUT > margin;
}

static void list_sort(struct wly_incidents *incidents, const struct wly_episode *episodes,
                      size_t count, const struct wly_tally *baseline)
{
    size_t standing_out = 0;
    for (size_t i = 0; i < WLY_MIN(count, JOURNEYS_KEPT); i++) {
        standing_out += stands_out(&episodes[i], baseline);
    }
    size_t rest_at = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        const struct wly_episode *episode = &episodes[i];
        bool is_own =
            i < ALWAYS_LISTED || (i < JOURNEYS_KEPT && standing_out <= MOST_THAT_STAND_OUT &&
                                  stands_out(episode, baseline));
        if (episode->worst && (is_own || rest_at == SIZE_MAX)) {
            rest_at = is_own ? rest_at : incidents->listed.count;
            *WLY_APPEND(&incidents->listed) = (struct whylate_incident){
                episode->late_count, episode->worst, episode->origin, episode->is_pile_up, 1,
                episode->lateness_ns};
        } else {
            struct whylate_incident *rest =
                &incidents->listed.items[WLY_MIN(rest_at, incidents->listed.count - 1)];
            rest->late_count += episode->late_count;
            rest->lateness_ns += episode->lateness_ns;
            rest->episodes += 1 + episode->folded;
        }
    }
}

static int worst_incident_first(const void *left, const void *right)
{
    return wly_compare_worst_first(((const struct whylate_incident *)left)->slowest,
                                   ((const struct whylate_incident *)right)->slowest);
}

void wly_incidents_finish(struct wly_incidents *incidents, const struct wly_tally *baseline)
{
    if (incidents->episodes.count) {
        qsort(incidents->episodes.items, incidents->episodes.count, sizeof(struct wly_episode),
              by_sort_and_worst);
    }
    const struct wly_episode *episodes = incidents->episodes.items;
    for (size_t first = 0, end = 0; first < incidents->episodes.count; first = end) {
        while (end < incidents->episodes.count &&
               compare_sorts(&episodes[first], &episodes[end]) == 0) {
            end++;
        }
        list_sort(incidents, &episodes[first], end - first, baseline);
    }
    if (incidents->listed.count) {
        qsort(incidents->listed.items, incidents->listed.count, sizeof *incidents->listed.items,
              worst_incident_first);
    }
}

void wly_incidents_pack(struct wly_pack *pack, struct wly_incidents *incidents,
                        struct wly_names *texts)
{
    WLY_PACK_ARRAY(pack, &incidents->late_by_kind);
    WLY_PACK_ARRAY(pack, &incidents->episodes);
    for (size_t i = 0; i < incidents->episodes.count; i++) {
        wly_backlog_pack(pack, &incidents->episodes.items[i].origin, texts);
        wly_journey_pack(pack, &incidents->episodes.items[i].worst, texts);
        struct wly_episode *episode = &incidents->episodes.items[i];
        if (episode->rest) {
            episode->rest = pack->is_unpacking ? NULL : episode->rest; /* the packer's address */
            WLY_PACK_ARRAY(pack, &rest_of(episode)->delays.all);
        }
    }
}

void wly_incidents_free(struct wly_incidents *incidents)
{
    for (size_t i = 0; i < incidents->episodes.count; i++) {
        forget_journeys(&incidents->episodes.items[i]);
    }
    free(incidents->episodes.items);
    free(incidents->late_by_kind.items);
    free(incidents->listed.items);
    wly_link_history_free(&incidents->waits);
    wly_names_free(&incidents->activities);
    *incidents = (struct wly_incidents){0};
}
