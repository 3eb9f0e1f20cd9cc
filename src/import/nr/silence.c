/* The tables have neither the gNB's timers nor its state, but other rows often bound them. A UE
 * sends a block that is due before any new one, so these slots put the round trip at 6 to 10:
 *
 *     slot    9        14     19
 *     block   failed   new    resent
 */
#include "import/nr/silence.h"

enum {
    SURVEYED_SLOTS = 4 * WLY_NR_MAX_PERIOD_SLOTS,
    MAX_FAILURES = 64
};

static int64_t slot_at(const struct wly_nr_habits *habits, double t_ms)
{
    return (int64_t)(t_ms * 1e6 / (double)habits->saved->slot_ns + 0.5);
}

/* The shortest period in which the first run's data slots repeat. */
static void find_period(struct wly_nr_habits *habits, const struct wly_nr_timeline *timeline)
{
    uint8_t directions[SURVEYED_SLOTS] = {0};
    const struct whylate_nr_sample *first = NULL;
    int64_t count = 0;
    for (size_t i = 0; i < timeline->moments.count; i++) {
        if (timeline->moments.items[i].kind != WLY_NR_SLOT_SAMPLE) {
            continue;
        }
        const struct whylate_nr_sample *row =
            &habits->saved->samples.items[timeline->moments.items[i].row];
        first = first ? first : row;
        int64_t place = slot_at(habits, row->t_ms) - slot_at(habits, first->t_ms);
        if (row->run != first->run || place >= SURVEYED_SLOTS) {
            break;
        }
        directions[place] |= 1U << row->dir;
        count = place + 1;
    }
    for (int64_t period = 1; 2 * period <= count && period <= WLY_NR_MAX_PERIOD_SLOTS; period++) {
        if (memcmp(directions, directions + period, count - period) == 0) {
            habits->period_slots = period;
            for (int64_t place = 0; place < period; place++) {
                habits->uplink_slots += directions[place] >> WHYLATE_NR_UL & 1;
            }
            return;
        }
    }
}

static struct wly_nr_failure *failure_of(const struct wly_nr_link *link, int64_t pid)
{
    for (size_t i = 0; i < link->failures.count; i++) {
        if (link->failures.items[i].pid == pid) {
            return &link->failures.items[i];
        }
    }
    return NULL;
}

static void forget_failure(struct wly_nr_link *link, struct wly_nr_failure *failure)
{
    if (failure) {
        *failure = link->failures.items[--link->failures.count];
    }
}

static void follow_result(struct wly_nr_link *link, const struct wly_nr_habits *habits,
                          const struct whylate_nr_event *row)
{
    forget_failure(link, failure_of(link, row->pid));
    if (row->event == WHYLATE_NR_EVENT_HARQ_DROP || link->failures.count == MAX_FAILURES) {
        return;
    }
    int64_t slot = slot_at(habits, row->t_ms);
    int timer = row->event == WHYLATE_NR_EVENT_RLC_RETX ? WLY_NR_TIMER_RLC : WLY_NR_TIMER_UPLINK;
    if (row->event == WHYLATE_NR_EVENT_NACK && row->dir == WHYLATE_NR_DL) {
        timer = WLY_NR_TIMER_DOWNLINK + (int)(slot % WLY_MAX(habits->period_slots, 1));
    }
    *WLY_APPEND(&link->failures) =
        (struct wly_nr_failure){row->pid, slot, row->hi, timer, row->lo == row->hi};
}

static void follow_block(struct wly_nr_link *link, int64_t slot, const struct whylate_nr_event *row)
{
    forget_failure(link, failure_of(link, row->pid));
    if (row->event == WHYLATE_NR_EVENT_TB_NEW) {
        link->new_slot = slot;
        link->sent = row->hi;
        link->is_owed_grant = link->is_requesting = false;
    }
    link->processes = WLY_MAX(link->processes, WLY_MIN(row->pid, MAX_FAILURES) + 1);
    link->has_reported = link->arrived > link->sent;
    link->may_be_known = link->is_owed_grant;
    link->waited_slots = 0;
}

/* The queue gives up the blocks that lie wholly in frames that have ended. */
static void follow_ending(struct wly_nr_link *link, const struct whylate_nr_event *row)
{
    for (size_t i = link->failures.count; i-- > 0;) {
        if (link->failures.items[i].hi <= row->hi && row->lo <= link->sent) {
            forget_failure(link, &link->failures.items[i]);
        }
    }
    link->sent = row->lo <= link->sent ? WLY_MAX(link->sent, row->hi) : link->sent;
    if (link->sent >= link->arrived && row->event != WHYLATE_NR_EVENT_DELIVERED) {
        link->may_be_known |= link->is_owed_grant || link->has_reported;
        link->is_owed_grant = link->has_reported = false;
        link->waited_slots = 0;
    }
}

static void follow_cell_change(struct wly_nr_link *link, const struct wly_nr_habits *habits)
{
    link->failures.count = habits->saved->loses_blocks ? 0 : link->failures.count;
    link->is_owed_grant = link->is_requesting = link->has_reported = false;
    link->may_be_known = true;
}

void wly_nr_follow(struct wly_nr_link *links, const struct wly_nr_habits *habits,
                   const struct whylate_nr_event *row)
{
    struct wly_nr_link *link = &links[row->dir];
    switch (row->event) {
    case WHYLATE_NR_EVENT_ARRIVAL:
        link->may_be_known |= row->lo > link->arrived; /* bytes from before the trace */
        link->arrived = WLY_MAX(link->arrived, wly_nr_place_of(habits->places, row).hi);
        break;
    case WHYLATE_NR_EVENT_SR:
        link->is_requesting = true;
        link->is_owed_grant = link->has_reported = link->may_be_known = false;
        break;
    case WHYLATE_NR_EVENT_SR_GRANT:
        link->is_requesting = false;
        link->is_owed_grant = link->arrived > link->sent;
        link->may_be_known = true;
        break;
    case WHYLATE_NR_EVENT_TB_NEW:
    case WHYLATE_NR_EVENT_TB_RETX:
        follow_block(link, slot_at(habits, row->t_ms), row);
        break;
    case WHYLATE_NR_EVENT_NACK:
    case WHYLATE_NR_EVENT_RLC_RETX:
    case WHYLATE_NR_EVENT_HARQ_DROP:
        follow_result(link, habits, row);
        break;
    case WHYLATE_NR_EVENT_HANDOVER:
    case WHYLATE_NR_EVENT_RLF:
    case WHYLATE_NR_EVENT_RLF_END:
        follow_cell_change(&links[WHYLATE_NR_UL], habits);
        follow_cell_change(&links[WHYLATE_NR_DL], habits);
        break;
    case WHYLATE_NR_EVENT_DELIVERED:
    case WHYLATE_NR_EVENT_TIMEOUT:
    case WHYLATE_NR_EVENT_DROPPED:
        follow_ending(link, row);
        break;
    default:
        break;
    }
}

void wly_nr_link_clear(struct wly_nr_link *link)
{
    free(link->failures.items);
    *link = (struct wly_nr_link){0};
}

/* Before the link follows the row. */
static void learn_from_block(struct wly_nr_habits *habits, const struct wly_nr_link *link,
                             const struct whylate_nr_event *row)
{
    int64_t slot = slot_at(habits, row->t_ms);
    if (row->event == WHYLATE_NR_EVENT_TB_NEW) {
        habits->sends_unasked |= row->dir == WHYLATE_NR_UL && row->lo < link->arrived &&
                                 row->lo == link->sent && link->new_slot != slot &&
                                 !link->has_reported && !link->may_be_known;
        return;
    }
    const struct wly_nr_failure *failure = failure_of(link, row->pid);
    if (failure && (failure->timer < WLY_NR_TIMER_DOWNLINK || habits->period_slots)) {
        int64_t *least = &habits->timer_slots[failure->timer].least;
        int64_t *most = &habits->timer_slots[failure->timer].most;
        *least = WLY_MAX(*least, link->new_slot - failure->slot + 1);
        *most = WLY_MIN(*most, slot - failure->slot);
    }
}

static void set_timer(struct wly_nr_habits *habits, int timer, int64_t given_slots)
{
    habits->timer_slots[timer].least = WLY_MAX(given_slots, 1);
    habits->timer_slots[timer].most = given_slots >= 0 ? WLY_MAX(given_slots, 1) : INT64_MAX;
}

void wly_nr_learn_habits(struct wly_nr_habits *habits, const struct wly_nr_saved *saved,
                         const struct wly_nr_places *places, const struct wly_nr_timeline *timeline)
{
    *habits = (struct wly_nr_habits){
        .saved = saved, .places = places, .sends_unasked = saved->is_proactive};
    for (int timer = 0; timer < WLY_NR_TIMERS; timer++) {
        set_timer(habits, timer, -1);
    }
    set_timer(habits, WLY_NR_TIMER_UPLINK, saved->ul_rtt_slots);
    set_timer(habits, WLY_NR_TIMER_RLC, saved->rlc_retx_slots);
    find_period(habits, timeline);
    struct wly_map place_by_ue = {0};
    WLY_ARRAY(struct wly_nr_link) links = {0};
    for (size_t i = 0; i < timeline->moments.count; i++) {
        const struct wly_nr_moment *moment = &timeline->moments.items[i];
        if (moment->kind != WLY_NR_STEP_END && moment->kind != WLY_NR_STEP_START &&
            moment->kind != WLY_NR_SLOT_START && moment->kind != WLY_NR_SLOT_EVENT) {
            continue;
        }
        const struct whylate_nr_event *row = &saved->events.items[moment->row];
        uint64_t ue = nr_channel(row->env, row->robot, 0, row->run + row->episode);
        if (!wly_map_get(&place_by_ue, ue, 0)) {
            wly_map_put(&place_by_ue, ue, 0, links.count + 1);
            *WLY_APPEND(&links) = (struct wly_nr_link){0};
            *WLY_APPEND(&links) = (struct wly_nr_link){0};
        }
        struct wly_nr_link *both = &links.items[wly_map_get(&place_by_ue, ue, 0) - 1];
        if (row->event == WHYLATE_NR_EVENT_TB_NEW || row->event == WHYLATE_NR_EVENT_TB_RETX) {
            learn_from_block(habits, &both[row->dir], row);
        }
        wly_nr_follow(both, habits, row);
    }
    for (size_t i = 0; i < links.count; i++) {
        wly_nr_link_clear(&links.items[i]);
    }
    free(links.items);
    wly_map_free(&place_by_ue);
}

static enum nr_silence infer_retry(const struct wly_nr_link *link,
                                   const struct wly_nr_habits *habits, int64_t slot)
{
    enum nr_silence silence = NR_SILENCE_UNASKED;
    for (size_t i = 0; i < link->failures.count; i++) {
        const struct wly_nr_failure *failure = &link->failures.items[i];
        if (slot - failure->slot < habits->timer_slots[failure->timer].least) {
            continue;
        }
        if (slot - failure->slot >= habits->timer_slots[failure->timer].most &&
            !failure->is_empty) {
            return NR_SILENCE_LOST_RETRY;
        }
        silence = NR_SILENCE_MAYBE_RETRY;
    }
    return silence;
}

/* Whether the gNB knew of the uplink's unsent bytes: if so, the slot was lost. */
static enum nr_silence infer_knowledge(const struct wly_nr_link *link,
                                       const struct wly_nr_habits *habits,
                                       const struct nr_story *story)
{
    enum wly_nr_grants grants = habits->saved->grants;
    if (link->is_owed_grant || (grants == WLY_NR_GRANTS_LUMPED && link->has_reported)) {
        return NR_SILENCE_LOST_BLOCK;
    }
    if (habits->sends_unasked && grants != WLY_NR_GRANTS_BSR) {
        /* Proactive grants come once a period at least, and last until they are used. */
        bool has_grant = grants == WLY_NR_GRANTS_LUMPED && habits->uplink_slots > 0 &&
                         link->waited_slots >= habits->uplink_slots;
        return has_grant ? NR_SILENCE_LOST_BLOCK : NR_SILENCE_UNEXPLAINED;
    }
    bool is_amid_frame = false;
    for (size_t i = 0; i < story->frames.count; i++) {
        is_amid_frame |= story->frames.items[i].started && story->frames.items[i].hi > story->sent;
    }
    /* Each block carries a buffer report, and no row says when the gNB acts on it. */
    bool may_await_report = grants != WLY_NR_GRANTS_LUMPED && link->processes > 0 &&
                            (is_amid_frame || link->has_reported || !link->is_requesting);
    return may_await_report || link->may_be_known ? NR_SILENCE_UNEXPLAINED : NR_SILENCE_UNASKED;
}

static enum nr_silence infer_new_block(const struct wly_nr_link *link,
                                       const struct wly_nr_habits *habits,
                                       const struct nr_story *story, int64_t direction)
{
    const struct wly_nr_saved *saved = habits->saved;
    bool is_uplink = direction == WHYLATE_NR_UL;
    if ((int64_t)link->failures.count >= saved->n_harq) {
        bool is_plain =
            saved->knows_n_harq && (!is_uplink || saved->grants == WLY_NR_GRANTS_LUMPED);
        return is_plain ? NR_SILENCE_UNASKED : NR_SILENCE_UNEXPLAINED;
    }
    if (is_uplink) {
        return infer_knowledge(link, habits, story);
    }
    /* Tables do not say when feedback frees a process, but one that was never used is free. */
    return link->processes < saved->n_harq ? NR_SILENCE_LOST_BLOCK : NR_SILENCE_UNEXPLAINED;
}

struct nr_silences wly_nr_infer_silence(struct wly_nr_link *link,
                                        const struct wly_nr_habits *habits,
                                        const struct nr_story *story,
                                        const struct whylate_nr_sample *row)
{
    int64_t slot = slot_at(habits, row->t_ms);
    link->waited_slots += link->arrived > link->sent && slot != link->silent_slot;
    link->silent_slot = slot;
    enum nr_silence retry = infer_retry(link, habits, slot);
    enum nr_silence block = link->arrived > link->sent
                                ? infer_new_block(link, habits, story, row->dir)
                                : NR_SILENCE_UNASKED;
    /* Bytes that wait for a buffer report lose nothing with a retransmission's slot. */
    bool may_await_report = row->dir == WHYLATE_NR_UL && block == NR_SILENCE_UNEXPLAINED &&
                            habits->saved->grants != WLY_NR_GRANTS_LUMPED;
    bool retry_decides =
        block == NR_SILENCE_UNASKED || (retry == NR_SILENCE_LOST_RETRY && !may_await_report);
    return (struct nr_silences){.unsent = retry_decides ? retry : block,
                                .sent = retry,
                                .has_failure = link->failures.count > 0};
}
