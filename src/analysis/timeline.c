#include "analysis/timeline.h"

/* A history holds up to this many items, and more while many records are in open journeys. */
#define KEPT_SPELLS 16384U
#define KEPT_SWITCHES 65536U
#define LEAST_SPELLS 16U
#define PREFETCHED_SPELLS 4U
#define MAX_BACKLOGS_SEARCHED 256U
#define MAX_SWITCHES_SEARCHED 256U

#define ITEM(history, index) (&(history)->items[(index) & ((history)->capacity - 1)])

static void *moved(void *items, uint64_t oldest, uint64_t count, uint64_t capacity,
                   uint64_t new_capacity, size_t item_bytes)
{
    char *new_items = wly_resize(NULL, new_capacity, item_bytes);
    for (uint64_t i = oldest; i < count; i++) {
        memcpy(new_items + (i & (new_capacity - 1)) * item_bytes,
               (char *)items + (i & (capacity - 1)) * item_bytes, item_bytes);
    }
    free(items);
    return new_items;
}

/* The items from `oldest` on must fit. */
#define RESIZE(history, new_capacity)                                                          \
    do {                                                                                       \
        (history)->items = moved((history)->items, (history)->oldest, (history)->count,        \
                                 (history)->capacity, new_capacity, sizeof *(history)->items); \
        (history)->capacity = (new_capacity);                                                  \
    } while (0)

#define IS_FULL(history) ((history)->count - (history)->oldest == (history)->capacity)

static struct wly_schedule *schedule_of(struct wly_timelines *timelines, uint32_t input,
                                        uint64_t tid)
{
    struct wly_schedule *schedule = wly_map_get_pointer(&timelines->schedule_by_tid, tid, input);
    if (!schedule) {
        schedule = wly_allocate(1, sizeof *schedule);
        *WLY_APPEND(&timelines->schedules) = schedule;
        wly_map_put(&timelines->schedule_by_tid, tid, input, (uintptr_t)schedule);
    }
    return schedule;
}

void wly_timelines_update(struct wly_timelines *timelines)
{
    const struct whylate_reader *reader = timelines->vocabulary->reader;
    while (timelines->by_stream.count < whylate_reader_stream_count(reader)) {
        const struct whylate_stream_info *stream =
            whylate_reader_stream(reader, (uint32_t)timelines->by_stream.count);
        struct wly_schedule *schedule =
            stream->tid ? schedule_of(timelines, stream->input, (uint64_t)stream->tid) : NULL;
        *WLY_APPEND(&timelines->by_stream) =
            (struct wly_timeline){.is_thread = stream->is_thread, .schedule = schedule};
    }
}

void wly_timelines_free(struct wly_timelines *timelines)
{
    for (size_t i = 0; i < timelines->by_stream.count; i++) {
        free(timelines->by_stream.items[i].spells.items);
    }
    for (size_t i = 0; i < timelines->schedules.count; i++) {
        free(timelines->schedules.items[i]->switches.items);
        free(timelines->schedules.items[i]);
    }
    free(timelines->by_stream.items);
    free(timelines->schedules.items);
    wly_map_free(&timelines->schedule_by_tid);
    wly_names_free(&timelines->other_tasks);
}

static void add_switch(const struct wly_timelines *timelines, struct wly_schedule *schedule,
                       struct wly_switch next)
{
    if (schedule->switches.count) {
        const struct wly_switch *last = ITEM(&schedule->switches, schedule->switches.count - 1);
        next.time_ns = WLY_MAX(next.time_ns, last->time_ns);
        memcpy(next.state_ns, last->state_ns, sizeof next.state_ns);
        if (last->state < WLY_KNOWN_STATES) {
            next.state_ns[last->state] += next.time_ns - last->time_ns;
        }
        next.migrations =
            last->migrations + (next.cpu != last->cpu && next.cpu >= 0 && last->cpu >= 0);
        next.page_faults += last->page_faults;
    }
    if (IS_FULL(&schedule->switches) &&
        schedule->switches.capacity < KEPT_SWITCHES + timelines->open_steps) {
        RESIZE(&schedule->switches, WLY_MAX(2 * schedule->switches.capacity, 4));
    }
    schedule->switches.oldest += IS_FULL(&schedule->switches);
    *ITEM(&schedule->switches, schedule->switches.count++) = next;
}

void wly_timelines_switch(struct wly_timelines *timelines, const struct whylate_record *record)
{
    const char *other = whylate_record_text(record, WHYLATE_SWITCH_OTHER);
    uint32_t other_number = *other ? wly_names_add(&timelines->other_tasks, other) : 0;
    struct wly_switch next = {
        .time_ns = record->time_ns,
        .page_faults = (uint32_t)record->values[WHYLATE_SWITCH_FAULTS],
        .state = (uint32_t)WLY_MIN(record->values[WHYLATE_SWITCH_STATE], WHYLATE_STATE_UNKNOWN),
        .cpu = (int32_t)record->values[WHYLATE_SWITCH_CPU],
        .other = *other ? timelines->other_tasks.texts.items[other_number] : NULL,
    };
    if (record->time_ns < timelines->states_unknown_until_ns) {
        next.state = WHYLATE_STATE_UNKNOWN;
    }
    uint32_t input = whylate_reader_stream(timelines->vocabulary->reader, record->stream)->input;
    add_switch(timelines, schedule_of(timelines, input, record->id), next);
}

void wly_timelines_forget_states(struct wly_timelines *timelines, uint64_t time_ns,
                                 uint64_t until_ns)
{
    timelines->states_unknown_until_ns = WLY_MAX(timelines->states_unknown_until_ns, until_ns);
    for (size_t i = 0; i < timelines->schedules.count; i++) {
        struct wly_schedule *schedule = timelines->schedules.items[i];
        if (schedule->switches.count) {
            add_switch(
                timelines, schedule,
                (struct wly_switch){.time_ns = time_ns, .state = WHYLATE_STATE_UNKNOWN, .cpu = -1});
        }
    }
}

/* The last switch at or before `time_ns`, or else the oldest. The search gallops back from `hint`.
 */
static uint64_t switch_at(const struct wly_schedule *schedule, uint64_t time_ns, uint64_t hint)
{
    uint64_t low = WLY_MAX(hint, schedule->switches.oldest);
    uint64_t high = low + 1;
    for (uint64_t stride = 1;
         low > schedule->switches.oldest && ITEM(&schedule->switches, low)->time_ns > time_ns;
         stride *= 2) {
        high = low;
        low -= WLY_MIN(stride, low - schedule->switches.oldest);
    }
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;
        *(ITEM(&schedule->switches, middle)->time_ns <= time_ns ? &low : &high) = middle;
    }
    return low;
}

/* The time in each state between two instants, and the switches in force at them. */
struct states {
    uint64_t ns[WLY_KNOWN_STATES];
    uint64_t first, last;
};

static struct states states_between(const struct wly_schedule *schedule, uint64_t start_ns,
                                    uint64_t end_ns, uint64_t hint)
{
    struct states states = {.last = switch_at(schedule, end_ns, hint)};
    states.first = switch_at(schedule, start_ns, states.last);
    const struct wly_switch *first = ITEM(&schedule->switches, states.first);
    const struct wly_switch *last = ITEM(&schedule->switches, states.last);
    for (uint32_t state = 0; state < WLY_KNOWN_STATES; state++) {
        states.ns[state] = last->state_ns[state] - first->state_ns[state];
    }
    if (last->state < WLY_KNOWN_STATES && end_ns > last->time_ns) {
        states.ns[last->state] += end_ns - last->time_ns;
    }
    if (first->state < WLY_KNOWN_STATES && start_ns > first->time_ns) {
        states.ns[first->state] -= start_ns - first->time_ns;
    }
    return states;
}

static const char *longest_preemptor(const struct wly_schedule *schedule,
                                     const struct states *states)
{
    const char *longest = NULL;
    uint64_t longest_ns = 0;
    for (uint64_t at = states->first;
         at < states->last && at < states->first + MAX_SWITCHES_SEARCHED; at++) {
        const struct wly_switch *out = ITEM(&schedule->switches, at);
        uint64_t ns = ITEM(&schedule->switches, at + 1)->time_ns - out->time_ns;
        if (out->state == WHYLATE_STATE_PREEMPTED && ns > longest_ns) {
            longest_ns = ns;
            longest = out->other;
        }
    }
    return longest;
}

/* Within a backlog the blame passes to a later spell of the same message that is longer, to one
 * that is far longer and matters beside the queue's wait, or to a long one once the queue has
 * drained. */
static bool takes_the_blame(const struct wly_timeline *timeline, const struct wly_spell *spell,
                            const struct wly_spell *culprit)
{
    uint64_t ns = spell->end_ns - spell->start_ns;
    uint64_t culprit_ns = culprit->end_ns - culprit->start_ns;
    if (spell->journey == culprit->journey) {
        return ns > culprit_ns;
    }
    return (ns / 4 > culprit_ns && ns > timeline->wait_ns / 4) ||
           (ns / 2 > timeline->wait_ns && ns > culprit_ns / 4);
}

static void join_backlog(struct wly_timeline *timeline, struct wly_spell *spell,
                         const struct wly_spell *previous, uint64_t ready_ns)
{
    if (spell->journey != previous->journey) {
        timeline->wait_ns = spell->start_ns - ready_ns;
    }
    uint64_t distance = (uint64_t)previous->culprit_distance + 1;
    if (ready_ns <= previous->end_ns &&
        distance <= timeline->spells.count - timeline->spells.oldest &&
        !takes_the_blame(timeline, spell,
                         ITEM(&timeline->spells, timeline->spells.count - distance))) {
        spell->culprit_distance = (uint32_t)distance;
    }
}

/* Whether open journeys can need only the last `kept` spells: to have waited for, or to blame. */
static bool last_spells_suffice(const struct wly_timeline *timeline, uint64_t kept,
                                uint64_t open_since_ns)
{
    const struct wly_spell *middle = ITEM(&timeline->spells, timeline->spells.count - kept / 2);
    return middle->end_ns < open_since_ns && middle->culprit_distance < kept / 2;
}

/* Decides whether the next quarter of the history may be overwritten. One that is no longer than
 * it need be stays in the cache, which speeds up the whole explainer. */
static void fit_spells(struct wly_timeline *timeline, uint64_t open_since_ns)
{
    uint64_t capacity = timeline->spells.capacity;
    if (!capacity) {
        RESIZE(&timeline->spells, LEAST_SPELLS);
    } else if (timeline->spells.count - timeline->spells.oldest <= capacity / 4 * 3) {
        return;
    } else if (!last_spells_suffice(timeline, capacity / 4 * 3, open_since_ns)) {
        if (capacity < KEPT_SPELLS + 2 * timeline->open_steps) {
            RESIZE(&timeline->spells, 2 * capacity);
        }
    } else if (capacity > LEAST_SPELLS &&
               last_spells_suffice(timeline, capacity / 8, open_since_ns)) {
        timeline->spells.oldest = timeline->spells.count - capacity / 2;
        RESIZE(&timeline->spells, capacity / 2);
    }
}

void wly_timeline_add_spell(struct wly_timeline *timeline, const struct wly_ended_hop *hop,
                            uint64_t open_since_ns)
{
    if (!timeline->spells.capacity ||
        !(timeline->spells.count & (timeline->spells.capacity / 4 - 1))) {
        fit_spells(timeline, open_since_ns);
    }
    timeline->spells.oldest += IS_FULL(&timeline->spells);
    static const struct wly_spell none;
    const struct wly_spell *previous =
        timeline->spells.count ? ITEM(&timeline->spells, timeline->spells.count - 1) : &none;
    struct wly_spell *spell = ITEM(&timeline->spells, timeline->spells.count);
    uint64_t start_ns = WLY_MAX(hop->start_ns, previous->end_ns);
    uint64_t end_ns = WLY_MAX(hop->end_ns, start_ns);
    __builtin_prefetch(ITEM(&timeline->spells, timeline->spells.count + PREFETCHED_SPELLS), 1);
    /* Field by field: clearing it first, as an initializer would, takes longer than all the rest.
     */
    spell->start_ns = start_ns;
    spell->end_ns = end_ns;
    spell->message_id = hop->message_id;
    spell->journey = hop->journey;
    spell->from_stage = hop->from_stage;
    spell->to_stage = hop->to_stage;
    spell->cause = hop->cause;
    spell->total_ns = previous->total_ns + (end_ns - start_ns);
    memcpy(spell->state_ns, previous->state_ns, sizeof spell->state_ns);
    spell->last_switch = spell->culprit_distance = 0;
    if (wly_timeline_has_switches(timeline)) {
        spell->last_switch = timeline->schedule->switches.count - 1;
        struct states states =
            states_between(timeline->schedule, start_ns, end_ns, spell->last_switch);
        for (uint32_t state = 0; state < WLY_KNOWN_STATES; state++) {
            spell->state_ns[state] += states.ns[state];
        }
    }
    join_backlog(timeline, spell, previous, hop->start_ns);
    timeline->spells.count++;
    timeline->free_ns = end_ns;
}

/* The first spell before `end` that ends after `time_ns`. The one just before `end` does. */
static uint64_t first_spell_after(const struct wly_timeline *timeline, uint64_t time_ns,
                                  uint64_t end)
{
    uint64_t high = end - 1;
    uint64_t low = high;
    for (uint64_t stride = 1;
         low > timeline->spells.oldest && ITEM(&timeline->spells, low)->end_ns > time_ns;
         stride *= 2) {
        high = low;
        low -= WLY_MIN(stride, low - timeline->spells.oldest);
    }
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (ITEM(&timeline->spells, middle)->end_ns > time_ns) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

static void describe_culprit(const struct wly_timelines *timelines,
                             const struct wly_stretch *stretch, const struct wly_spell *culprit,
                             struct whylate_backlog *backlog)
{
    const struct wly_schedule *schedule = timelines->by_stream.items[stretch->stream].schedule;
    *backlog = (struct whylate_backlog){
        .id = culprit->message_id,
        .from = timelines->vocabulary->stages.items[culprit->from_stage].name,
        .to = timelines->vocabulary->stages.items[culprit->to_stage].name,
        .stream = stretch->stream,
        .cause = culprit->cause == WLY_NO_CAUSE ? WHYLATE_CAUSE_UNKNOWN : culprit->cause,
        .start_ns = culprit->start_ns,
        .end_ns = culprit->end_ns,
        .cause_ns = culprit->end_ns - culprit->start_ns,
        .cpu = -1,
        .same_journey = culprit->journey == stretch->journey,
    };
    if (culprit->cause != WLY_NO_CAUSE ||
        !wly_timeline_has_switches(&timelines->by_stream.items[stretch->stream])) {
        return;
    }
    struct states states =
        states_between(schedule, culprit->start_ns, culprit->end_ns, culprit->last_switch);
    backlog->cause_ns -= states.ns[0] + states.ns[1] + states.ns[2];
    for (uint32_t state = 0; state < WLY_KNOWN_STATES; state++) {
        if (states.ns[state] > backlog->cause_ns) {
            backlog->cause = state;
            backlog->cause_ns = states.ns[state];
        }
    }
    backlog->cpu = ITEM(&schedule->switches, states.first)->cpu;
    backlog->preempted_by =
        backlog->cause == WHYLATE_CAUSE_PREEMPTED ? longest_preemptor(schedule, &states) : NULL;
}

static void name_those_ahead(const struct wly_timeline *timeline, uint64_t first, uint64_t end,
                             struct whylate_evidence *evidence)
{
    const uint64_t most_searched = 8 * WHYLATE_NAMED_AHEAD;
    evidence->ahead_count = (uint32_t)(end - first);
    for (uint64_t at = first;
         at < end && at < first + most_searched && evidence->ahead_id_count < WHYLATE_NAMED_AHEAD;
         at++) {
        uint64_t id = ITEM(&timeline->spells, at)->message_id;
        bool is_named = false;
        for (uint32_t i = 0; i < evidence->ahead_id_count; i++) {
            is_named |= evidence->ahead_ids[i] == id;
        }
        if (!is_named) {
            evidence->ahead_ids[evidence->ahead_id_count++] = id;
        }
    }
}

/* The culprit of a wait for the spells from `first` to before `end`. A message that the thread
 * itself begins has not waited, and so looks like the start of a new backlog. But a backlog that
 * begins during this wait is not to blame for it, unless with a spell that is long beside the wait.
 */
static const struct wly_spell *culprit_among(const struct wly_timeline *timeline, uint64_t first,
                                             uint64_t end, uint64_t queued_ns)
{
    uint64_t at = end - 1;
    for (unsigned backlogs = 1;; backlogs++) {
        uint64_t distance = ITEM(&timeline->spells, at)->culprit_distance;
        if (distance > at - timeline->spells.oldest) {
            return ITEM(&timeline->spells, first);
        }
        at -= distance;
        const struct wly_spell *culprit = ITEM(&timeline->spells, at);
        if (at <= first || culprit->end_ns - culprit->start_ns > queued_ns / 4) {
            return culprit;
        }
        at = backlogs < MAX_BACKLOGS_SEARCHED ? at - 1 : first;
    }
}

/* The time in the spells of others, and the thread's states within them. Returns
 * where the thread's known history of the stretch begins. */
static uint64_t attribute_queueing(const struct wly_timelines *timelines,
                                   const struct wly_stretch *stretch, uint64_t *queued_ns,
                                   uint64_t *queued_state_ns, struct whylate_evidence *evidence)
{
    const struct wly_timeline *timeline = &timelines->by_stream.items[stretch->stream];
    uint64_t at = first_spell_after(timeline, stretch->start_ns, stretch->spell);
    const struct wly_spell *first = ITEM(&timeline->spells, at);
    const struct wly_spell *last = ITEM(&timeline->spells, stretch->spell - 1);
    uint64_t from_ns = WLY_MAX(stretch->start_ns, first->start_ns);
    *queued_ns = last->total_ns - first->total_ns + (first->end_ns - from_ns);
    if (wly_timeline_has_switches(timeline)) {
        struct states in_first =
            states_between(timeline->schedule, from_ns, first->end_ns, first->last_switch);
        for (uint32_t state = 0; state < WLY_KNOWN_STATES; state++) {
            queued_state_ns[state] =
                last->state_ns[state] - first->state_ns[state] + in_first.ns[state];
        }
    }
    if (evidence) {
        name_those_ahead(timeline, at, stretch->spell, evidence);
        describe_culprit(timelines, stretch,
                         culprit_among(timeline, at, stretch->spell, *queued_ns),
                         &evidence->backlog);
        evidence->has_backlog = true;
    }
    return at == timeline->spells.oldest && at > 0 ? from_ns : stretch->start_ns;
}

static void attribute_states(const struct wly_timeline *timeline, const struct wly_stretch *stretch,
                             uint64_t known_from_ns, uint64_t *state_ns,
                             struct whylate_evidence *evidence)
{
    const struct wly_schedule *schedule = timeline->schedule;
    bool has_own_spell =
        stretch->spell < timeline->spells.count && stretch->spell >= timeline->spells.oldest;
    uint64_t hint =
        has_own_spell && ITEM(&timeline->spells, stretch->spell)->end_ns >= stretch->end_ns
            ? ITEM(&timeline->spells, stretch->spell)->last_switch
            : schedule->switches.count - 1;
    struct states states = states_between(schedule, known_from_ns, stretch->end_ns, hint);
    memcpy(state_ns, states.ns, sizeof states.ns);
    if (evidence) {
        const struct wly_switch *first = ITEM(&schedule->switches, states.first);
        const struct wly_switch *last = ITEM(&schedule->switches, states.last);
        evidence->cpu = last->cpu;
        evidence->migrations = last->migrations - first->migrations;
        evidence->page_faults = last->page_faults - first->page_faults;
        evidence->preempted_by = longest_preemptor(schedule, &states);
    }
}

void wly_timelines_attribute(const struct wly_timelines *timelines,
                             const struct wly_stretch *stretch, uint64_t *cause_ns,
                             struct whylate_evidence *evidence)
{
    const struct wly_timeline *timeline = &timelines->by_stream.items[stretch->stream];
    uint64_t left_ns = stretch->end_ns - stretch->start_ns;
    uint64_t known_from_ns = stretch->start_ns;
    uint64_t queued_state_ns[WLY_KNOWN_STATES] = {0};
    if (stretch->spell > timeline->spells.oldest) {
        if (stretch->free_ns > stretch->start_ns && stretch->free_ns <= stretch->end_ns) {
            uint64_t queued_ns;
            known_from_ns =
                attribute_queueing(timelines, stretch, &queued_ns, queued_state_ns, evidence);
            cause_ns[WHYLATE_CAUSE_QUEUED] += queued_ns;
            left_ns -= queued_ns;
        }
    } else if (stretch->free_ns > stretch->start_ns) {
        known_from_ns = stretch->end_ns; /* all that it may have queued behind is forgotten */
    }
    if (wly_timeline_has_switches(timeline)) {
        uint64_t state_ns[WLY_KNOWN_STATES];
        attribute_states(timeline, stretch, known_from_ns, state_ns, evidence);
        for (uint32_t state = 0; state < WLY_KNOWN_STATES; state++) {
            uint64_t own_ns = state_ns[state] - WLY_MIN(state_ns[state], queued_state_ns[state]);
            own_ns = WLY_MIN(own_ns, left_ns);
            cause_ns[state] += own_ns;
            left_ns -= own_ns;
        }
    }
    cause_ns[WHYLATE_CAUSE_UNKNOWN] += left_ns;
}
