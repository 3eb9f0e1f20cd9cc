#include "cause/timeline.h"

#include "cause/spells.h"
#include "format/calls.h"

#define MAX_BACKLOGS_SEARCHED 256U
#define MAX_SWITCHES_SEARCHED 256U
#define SPELLS_SEARCHED_FOR_NAMES (8 * WHYLATE_NAMED_AHEAD)
#define MAX_OPEN_ACTIVITIES 64U
#define LEAST_FORGOTTEN 64U /* more than must be moved, or it is not worth it */

#define ITEM(history, index) (&(history)->items[index])

static const uint32_t cause_of_slot[WLY_KNOWN_STATES] = {
    WHYLATE_CAUSE_RUNNING, WHYLATE_CAUSE_PREEMPTED, WHYLATE_CAUSE_BLOCKED, WHYLATE_CAUSE_THROTTLED,
    WHYLATE_CAUSE_BLOCKED};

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
    const struct whylate_reader *reader = timelines->reader;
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
        free(timelines->by_stream.items[i].stalls.items);
        free(timelines->by_stream.items[i].activities.items);
    }
    for (size_t i = 0; i < timelines->schedules.count; i++) {
        free(timelines->schedules.items[i]->switches.items);
        free(timelines->schedules.items[i]->pauses.all.items);
        free(timelines->schedules.items[i]);
    }
    free(timelines->by_stream.items);
    free(timelines->schedules.items);
    free(timelines->notes.by_event.items);
    free(timelines->uncounted.times.items);
    wly_map_free(&timelines->schedule_by_tid);
}

static void add_switch(struct wly_schedule *schedule, struct wly_switch next)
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
        next.polls = last->polls;
    }
    *WLY_APPEND(&schedule->switches) = next;
    schedule->count++;
}

void wly_timelines_switch(struct wly_timelines *timelines, const struct whylate_record *record)
{
    const char *other = whylate_record_text(record, WHYLATE_SWITCH_OTHER);
    uint32_t other_number = *other ? wly_names_add(timelines->other_tasks, other) : 0;
    uint64_t state = record->values[WHYLATE_SWITCH_STATE];
    struct wly_switch next = {
        .time_ns = record->time_ns,
        .page_faults = (uint32_t)record->values[WHYLATE_SWITCH_FAULTS],
        .state = state <= WHYLATE_STATE_BLOCKED     ? (uint16_t)state
                 : state == WHYLATE_STATE_THROTTLED ? WLY_SLOT_THROTTLED
                                                    : WLY_KNOWN_STATES,
        .cpu = (int32_t)record->values[WHYLATE_SWITCH_CPU],
        .other = *other ? timelines->other_tasks->texts.items[other_number] : NULL,
    };
    if (record->time_ns < timelines->states_unknown_until_ns) {
        next.state = WLY_KNOWN_STATES;
    }
    uint32_t input = whylate_reader_stream(timelines->reader, record->stream)->input;
    add_switch(schedule_of(timelines, input, record->id), next);
}

void wly_timelines_forget_states(struct wly_timelines *timelines, uint64_t time_ns,
                                 uint64_t until_ns)
{
    timelines->states_unknown_until_ns = WLY_MAX(timelines->states_unknown_until_ns, until_ns);
    for (size_t i = 0; i < timelines->schedules.count; i++) {
        struct wly_schedule *schedule = timelines->schedules.items[i];
        if (schedule->switches.count) {
            add_switch(schedule, (struct wly_switch){
                                     .time_ns = time_ns, .state = WLY_KNOWN_STATES, .cpu = -1});
        }
    }
}

/* The last switch at or before `time_ns`, or else the oldest. The search gallops back from `hint`.
 */
static uint64_t switch_at(const struct wly_schedule *schedule, uint64_t time_ns, uint64_t hint)
{
    uint64_t low = hint;
    uint64_t high = low + 1;
    for (uint64_t stride = 1; low > 0 && ITEM(&schedule->switches, low)->time_ns > time_ns;
         stride *= 2) {
        high = low;
        low -= WLY_MIN(stride, low);
    }
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;
        *(ITEM(&schedule->switches, middle)->time_ns <= time_ns ? &low : &high) = middle;
    }
    return low;
}

/* A place at or after the last of the thread's first `count` switches. */
static uint64_t place_of_switch(const struct wly_schedule *schedule, uint64_t count)
{
    uint64_t later = schedule->count - WLY_MAX(count, 1);
    uint64_t last = schedule->switches.count - 1;
    return later + schedule->sparse_count <= last ? last - later
                                                  : WLY_MIN(schedule->sparse_count, last);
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
        if (out->state == WLY_SLOT_PREEMPTED && ns > longest_ns) {
            longest_ns = ns;
            longest = out->other;
        }
    }
    return longest;
}

void wly_spell_add_states(const struct wly_timeline *timeline, struct wly_spell *spell,
                          const struct wly_spell *previous)
{
    const struct wly_schedule *schedule = timeline->schedule;
    struct states states =
        states_between(schedule, spell->start_ns, spell->end_ns, schedule->switches.count - 1);
    for (uint32_t state = 0; state < WLY_KNOWN_STATES; state++) {
        spell->state_ns[state] = previous->state_ns[state] + states.ns[state];
    }
    spell->switches = schedule->count;
}

/* A snapshot comes while its block is the thread's latest state, and so in no total yet. */
static void take_snapshot(struct wly_timelines *timelines, const struct wly_note *note,
                          const struct whylate_record *record)
{
    uint32_t input = whylate_reader_stream(timelines->reader, record->stream)->input;
    struct wly_schedule *schedule =
        wly_map_get_pointer(&timelines->schedule_by_tid, record->id, input);
    struct wly_switch *last = schedule && schedule->switches.count
                                  ? ITEM(&schedule->switches, schedule->switches.count - 1)
                                  : NULL;
    enum wly_wait wait = wly_wait_of(wly_evidence_text(note, record, WLY_EVIDENCE_CALL),
                                     wly_evidence_text(note, record, WLY_EVIDENCE_ON),
                                     wly_evidence_number(note, record, WLY_EVIDENCE_OTHER) != 0);
    if (last && last->state == WLY_SLOT_BLOCKED &&
        (wait == WLY_WAITS_FOR_INPUT || wait == WLY_WAITS_FOR_ANYTHING)) {
        last->state = WLY_SLOT_IDLE;
        last->polls = wait == WLY_WAITS_FOR_ANYTHING;
    }
}

static void take_pause(struct wly_timelines *timelines, const struct wly_note *note,
                       const struct whylate_record *record)
{
    uint32_t input = whylate_reader_stream(timelines->reader, record->stream)->input;
    struct wly_schedule *schedule = schedule_of(timelines, input, record->id);
    uint64_t ns = WLY_MIN(wly_evidence_number(note, record, WLY_EVIDENCE_NS), record->time_ns);
    struct wly_thread_pause pause = {record->time_ns - ns, record->time_ns, {.unknown_ns = ns}};
    if (schedule->switches.count) {
        struct states states =
            states_between(schedule, pause.since_ns, pause.until_ns, schedule->switches.count - 1);
        pause.parts.running_ns = states.ns[WLY_SLOT_RUNNING];
        pause.parts.blocked_ns = states.ns[WLY_SLOT_BLOCKED];
        for (uint32_t state = 0; state < WLY_KNOWN_STATES; state++) {
            pause.parts.unknown_ns -= WLY_MIN(pause.parts.unknown_ns, states.ns[state]);
        }
    }
    wly_thread_pauses_add(&schedule->pauses, pause);
}

/* The time since the last such note is a spell of the innermost activity, unless messages were
 * stamped in it: an activity around those does not stand in their way. One whose beginning was not
 * read reaches back to the thread's last stamp. */
static void take_activity(struct wly_timelines *timelines, struct wly_note note,
                          const struct whylate_record *record)
{
    struct wly_timeline *timeline = &timelines->by_stream.items[record->stream];
    size_t open = timeline->activities.count;
    bool ends = note.sort == WLY_NOTE_ACTIVITY_ENDS;
    if (open ? timeline->activity_ns >= timeline->stamped_ns
             : ends && !timeline->activity_ns && timeline->stamped_ns) {
        struct wly_ended_hop spell = {
            .start_ns = WLY_MAX(timeline->activity_ns, timeline->stamped_ns),
            .end_ns = record->time_ns,
            .journey = WLY_ACTIVITY,
            .from_event = open ? timeline->activities.items[open - 1] : record->event,
            .to_event = record->event,
            .cause = WLY_UNDECLARED};
        wly_timeline_add_spell(timeline, &spell);
    }
    timeline->activity_ns = record->time_ns;
    if (!ends && open < MAX_OPEN_ACTIVITIES) {
        *WLY_APPEND(&timeline->activities) = record->event;
    }
    while (ends && open-- > 0) {
        if (wly_is_same_activity(&note, wly_note_of(&timelines->notes, timelines->reader,
                                                    timeline->activities.items[open]))) {
            timeline->activities.count = open;
            break;
        }
    }
}

void wly_timelines_note(struct wly_timelines *timelines, const struct whylate_record *record)
{
    const struct wly_note *note = wly_note_of(&timelines->notes, timelines->reader, record->event);
    if (note->sort == WLY_NOTE_EVIDENCE && note->evidence == WLY_SEEN_WAITING) {
        take_snapshot(timelines, note, record);
    } else if (note->sort == WLY_NOTE_EVIDENCE && note->evidence == WLY_SEEN_RECORDING) {
        take_pause(timelines, note, record);
    } else if (note->sort == WLY_NOTE_EVIDENCE && note->evidence == WLY_SEEN_UNCOUNTED) {
        uint64_t since_ns = wly_evidence_number(note, record, WLY_EVIDENCE_SINCE_NS);
        wly_uncounted_add(&timelines->uncounted, since_ns,
                          since_ns + wly_evidence_number(note, record, WLY_EVIDENCE_NS));
    } else if (note->sort >= WLY_NOTE_ACTIVITY_BEGINS &&
               timelines->by_stream.items[record->stream].is_thread) {
        take_activity(timelines, *note, record);
    }
}

/* The place of the spell with that number, or of the next that is kept. */
static uint64_t place_of_spell(const struct wly_timeline *timeline, uint64_t number)
{
    uint64_t later = timeline->spell_count - number;
    uint64_t low = later <= timeline->spells.count ? timeline->spells.count - later : 0;
    uint64_t high = timeline->spells.count;
    if (low < high && ITEM(&timeline->spells, low)->number == number) {
        return low;
    }
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (ITEM(&timeline->spells, middle)->number >= number) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

/* The first spell before `end` that ends after `time_ns`, or else the one just before `end`. */
static uint64_t first_spell_after(const struct wly_timeline *timeline, uint64_t time_ns,
                                  uint64_t end)
{
    uint64_t high = end - 1;
    uint64_t low = high;
    for (uint64_t stride = 1; low > 0 && ITEM(&timeline->spells, low)->end_ns > time_ns;
         stride *= 2) {
        high = low;
        low -= WLY_MIN(stride, low);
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

static uint64_t place_of_culprit(const struct wly_timeline *timeline, uint64_t at)
{
    const struct wly_spell *spell = ITEM(&timeline->spells, at);
    return spell->culprit_distance
               ? place_of_spell(timeline, spell->number - spell->culprit_distance)
               : at;
}

uint64_t wly_timeline_backlog_start(const struct wly_timeline *timeline, uint64_t since_ns)
{
    if (!timeline->spells.count || timeline->free_ns < since_ns) {
        return since_ns;
    }
    uint64_t first = first_spell_after(timeline, since_ns - !!since_ns, timeline->spells.count);
    return WLY_MIN(ITEM(&timeline->spells, place_of_culprit(timeline, first))->start_ns, since_ns);
}

struct times {
    const uint64_t *ns;
    size_t count;
};

/* Whether one of the times lies from `since_ns` to `until_ns`. */
static bool has_time_in(struct times times, uint64_t since_ns, uint64_t until_ns)
{
    size_t low = 0;
    for (size_t high = times.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (times.ns[middle] >= since_ns) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low < times.count && times.ns[low] <= until_ns;
}

/* Keeps the spells on both sides of each time, a few after it to name those ahead, and whichever
 * spells those blame. */
static void forget_spells(struct wly_timeline *timeline, uint64_t since_ns, struct times times)
{
    struct wly_spell *spells = timeline->spells.items;
    size_t count = timeline->spells.count;
    size_t recent = count ? first_spell_after(timeline, since_ns - !!since_ns, count) : 0;
    if (recent < LEAST_FORGOTTEN + (count - recent)) {
        return;
    }
    bool *is_kept = wly_allocate(recent, sizeof *is_kept);
    for (size_t at = 0; times.count && at < recent; at++) {
        uint64_t from_ns = at > WHYLATE_NAMED_AHEAD ? spells[at - WHYLATE_NAMED_AHEAD].end_ns : 0;
        is_kept[at] = has_time_in(times, from_ns, spells[at + 1].end_ns);
    }
    is_kept[recent - 1] = true;
    for (size_t at = count, blamed = SIZE_MAX; at-- > 0;) {
        if (at < recent && !is_kept[at]) {
            const bool *kept_before = memrchr(is_kept, true, at);
            at = kept_before ? (size_t)(kept_before - is_kept) + 1 : 0;
            continue;
        }
        uint64_t number = spells[at].number - spells[at].culprit_distance;
        if (number != blamed && number < spells[recent].number) {
            blamed = number;
            is_kept[WLY_MIN(place_of_culprit(timeline, at), recent - 1)] = true;
        }
    }
    size_t kept = 0;
    for (const bool *next = is_kept; (next = memchr(next, true, recent - (size_t)(next - is_kept)));
         next++) {
        spells[kept++] = spells[next - is_kept];
    }
    memmove(&spells[kept], &spells[recent], (count - recent) * sizeof *spells);
    timeline->spells.count = kept + count - recent;
    free(is_kept);
}

static int ascending(const void *left, const void *right)
{
    return WLY_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Keeps the switch in force at each time, and the next, which ends it. */
static void forget_switches(struct wly_schedule *schedule, uint64_t since_ns, struct times times,
                            struct times of_spells)
{
    struct wly_switch *switches = schedule->switches.items;
    size_t count = schedule->switches.count;
    size_t recent = count ? switch_at(schedule, since_ns, count - 1) : 0;
    if (recent < schedule->sparse_count + LEAST_FORGOTTEN + (count - recent)) {
        return;
    }
    size_t kept = 0;
    uint64_t before_ns = 0;
    for (size_t at = 0; at < recent; at++) {
        uint64_t from_ns = before_ns;
        uint64_t until_ns = switches[at + 1].time_ns;
        before_ns = switches[at].time_ns;
        if (!at || has_time_in(times, from_ns, until_ns) ||
            has_time_in(of_spells, from_ns, until_ns)) {
            switches[kept++] = switches[at];
        }
    }
    memmove(&switches[kept], &switches[recent], (count - recent) * sizeof *switches);
    schedule->switches.count = kept + count - recent;
    schedule->sparse_count = kept;
}

void wly_timelines_forget(struct wly_timelines *timelines, uint64_t since_ns,
                          const uint64_t *times_ns, size_t time_count)
{
    struct times times = {times_ns, time_count};
    WLY_ARRAY(uint64_t) edges_ns = {0}; /* of the old spells that are kept */
    for (size_t i = 0; i < timelines->by_stream.count; i++) {
        struct wly_timeline *timeline = &timelines->by_stream.items[i];
        forget_spells(timeline, since_ns, times);
        for (size_t at = 0; wly_timeline_has_switches(timeline) && at < timeline->spells.count &&
                            ITEM(&timeline->spells, at)->start_ns < since_ns;
             at++) {
            *WLY_APPEND(&edges_ns) = ITEM(&timeline->spells, at)->start_ns;
            *WLY_APPEND(&edges_ns) = ITEM(&timeline->spells, at)->end_ns;
        }
    }
    if (edges_ns.count) {
        qsort(edges_ns.items, edges_ns.count, sizeof *edges_ns.items, ascending);
    }
    for (size_t i = 0; i < timelines->schedules.count; i++) {
        wly_thread_pauses_forget(&timelines->schedules.items[i]->pauses,
                                 WLY_MIN(WLY_MIN(since_ns, time_count ? times_ns[0] : since_ns),
                                         edges_ns.count ? edges_ns.items[0] : since_ns));
        forget_switches(timelines->schedules.items[i], since_ns, times,
                        (struct times){edges_ns.items, edges_ns.count});
    }
    free(edges_ns.items);
}

static void describe_culprit(const struct wly_timelines *timelines,
                             const struct wly_stretch *stretch, const struct wly_spell *culprit,
                             struct whylate_backlog *backlog)
{
    const struct wly_schedule *schedule = timelines->by_stream.items[stretch->stream].schedule;
    *backlog = (struct whylate_backlog){
        .id = culprit->message_id,
        .from = whylate_reader_event(timelines->reader, culprit->from_event)->name,
        .to = whylate_reader_event(timelines->reader, culprit->to_event)->name,
        .stream = stretch->stream,
        .cause = culprit->cause == WLY_UNDECLARED ? WHYLATE_CAUSE_UNKNOWN : culprit->cause,
        .start_ns = culprit->start_ns,
        .end_ns = culprit->end_ns,
        .cause_ns = culprit->end_ns - culprit->start_ns,
        .cpu = -1,
        .same_journey = culprit->journey == stretch->journey,
        .is_activity = culprit->journey == WLY_ACTIVITY,
    };
    if (schedule && culprit->cause == WLY_UNDECLARED) {
        struct wly_pause_parts parts =
            wly_thread_pauses_between(&schedule->pauses, culprit->start_ns, culprit->end_ns);
        uint64_t paused_ns = parts.running_ns + parts.blocked_ns + parts.unknown_ns;
        if (paused_ns > backlog->cause_ns / 2) {
            backlog->cause = WHYLATE_CAUSE_RECORDER;
            backlog->cause_ns = paused_ns;
            return;
        }
    }
    if (culprit->cause != WLY_UNDECLARED ||
        !wly_timeline_has_switches(&timelines->by_stream.items[stretch->stream])) {
        return;
    }
    struct states states = states_between(schedule, culprit->start_ns, culprit->end_ns,
                                          place_of_switch(schedule, culprit->switches));
    states.ns[WLY_SLOT_BLOCKED] += states.ns[WLY_SLOT_IDLE];
    states.ns[WLY_SLOT_IDLE] = 0;
    for (uint32_t state = 0; state < WLY_KNOWN_STATES; state++) {
        backlog->cause_ns -= states.ns[state];
    }
    for (uint32_t state = 0; state < WLY_KNOWN_STATES; state++) {
        if (states.ns[state] > backlog->cause_ns) {
            backlog->cause = cause_of_slot[state];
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
    uint64_t first_number = ITEM(&timeline->spells, first)->number;
    evidence->ahead_count = (uint32_t)(ITEM(&timeline->spells, end - 1)->number + 1 - first_number);
    for (uint64_t at = first; at < end && at < first + SPELLS_SEARCHED_FOR_NAMES &&
                              ITEM(&timeline->spells, at)->number == first_number + (at - first) &&
                              evidence->ahead_id_count < WHYLATE_NAMED_AHEAD;
         at++) {
        uint64_t id = ITEM(&timeline->spells, at)->message_id;
        bool is_named = ITEM(&timeline->spells, at)->journey == WLY_ACTIVITY;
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
        at = place_of_culprit(timeline, at);
        const struct wly_spell *culprit = ITEM(&timeline->spells, at);
        if (at <= first || culprit->end_ns - culprit->start_ns > queued_ns / 4) {
            return culprit;
        }
        at = backlogs < MAX_BACKLOGS_SEARCHED ? at - 1 : first;
    }
}

/* The time in the spells of others, and the thread's states within them. `end` is the place of the
 * hop's own spell. */
static uint64_t attribute_queueing(const struct wly_timelines *timelines,
                                   const struct wly_stretch *stretch, uint64_t end,
                                   uint64_t *queued_state_ns, struct whylate_evidence *evidence)
{
    const struct wly_timeline *timeline = &timelines->by_stream.items[stretch->stream];
    uint64_t at = first_spell_after(timeline, stretch->start_ns, end);
    const struct wly_spell *first = ITEM(&timeline->spells, at);
    const struct wly_spell *last = ITEM(&timeline->spells, end - 1);
    uint64_t from_ns = WLY_MAX(stretch->start_ns, first->start_ns);
    uint64_t queued_ns =
        last->total_ns - first->total_ns + (first->end_ns - WLY_MIN(from_ns, first->end_ns));
    if (wly_timeline_has_switches(timeline)) {
        struct states in_first =
            states_between(timeline->schedule, from_ns, first->end_ns,
                           place_of_switch(timeline->schedule, first->switches));
        for (uint32_t state = 0; state < WLY_KNOWN_STATES; state++) {
            queued_state_ns[state] =
                last->state_ns[state] - first->state_ns[state] + in_first.ns[state];
        }
    }
    if (evidence) {
        name_those_ahead(timeline, at, end, evidence);
        describe_culprit(timelines, stretch, culprit_among(timeline, at, end, queued_ns),
                         &evidence->backlog);
        evidence->has_backlog = true;
    }
    return queued_ns;
}

/* Returns whether its idle time was for want of this message, and not part of its work on it. */
static bool attribute_states(const struct wly_timeline *timeline, const struct wly_stretch *stretch,
                             uint64_t own, uint64_t *state_ns, struct whylate_evidence *evidence)
{
    const struct wly_schedule *schedule = timeline->schedule;
    bool has_own_spell =
        own < timeline->spells.count && ITEM(&timeline->spells, own)->end_ns >= stretch->end_ns;
    uint64_t hint = place_of_switch(schedule, has_own_spell ? ITEM(&timeline->spells, own)->switches
                                                            : schedule->count);
    struct states states = states_between(schedule, stretch->start_ns, stretch->end_ns, hint);
    memcpy(state_ns, states.ns, sizeof states.ns);
    if (evidence) {
        const struct wly_switch *first = ITEM(&schedule->switches, states.first);
        const struct wly_switch *last = ITEM(&schedule->switches, states.last);
        evidence->cpu = last->cpu;
        evidence->migrations = last->migrations - first->migrations;
        evidence->page_faults = last->page_faults - first->page_faults;
        evidence->preempted_by = longest_preemptor(schedule, &states);
        uint64_t known_ns = 0;
        for (uint32_t state = 0; state < WLY_KNOWN_STATES; state++) {
            known_ns += states.ns[state];
        }
        evidence->faults_are_unknown = known_ns < stretch->end_ns - stretch->start_ns;
    }
    return stretch->is_handed_over || ITEM(&schedule->switches, states.last)->polls;
}

static void pass_to_recorder(uint64_t *cause_ns, enum whylate_cause from, uint64_t ns)
{
    ns = WLY_MIN(ns, cause_ns[from]);
    cause_ns[from] -= ns;
    cause_ns[WHYLATE_CAUSE_RECORDER] += ns;
}

/* A pause in the spell of a message ahead has been counted as queueing. */
static void attribute_pauses(const struct wly_schedule *schedule, const struct wly_stretch *stretch,
                             uint64_t *cause_ns)
{
    uint64_t start_ns = WLY_MIN(WLY_MAX(stretch->start_ns, stretch->free_ns), stretch->end_ns);
    struct wly_pause_parts parts =
        wly_thread_pauses_between(&schedule->pauses, start_ns, stretch->end_ns);
    pass_to_recorder(cause_ns, WHYLATE_CAUSE_RUNNING, parts.running_ns);
    pass_to_recorder(cause_ns, WHYLATE_CAUSE_BLOCKED, parts.blocked_ns);
    pass_to_recorder(cause_ns, WHYLATE_CAUSE_UNKNOWN, parts.unknown_ns);
}

/* Calls that a call makes are its own work, and not messages that it waits behind. */
static bool encloses_calls(const struct wly_timelines *timelines, const struct wly_stretch *stretch,
                           uint64_t own)
{
    const struct wly_timeline *timeline = &timelines->by_stream.items[stretch->stream];
    return stretch->free_ns > stretch->start_ns && !stretch->is_handed_over &&
           own < timeline->spells.count &&
           wly_is_end_of_call(
               whylate_reader_event(timelines->reader, ITEM(&timeline->spells, own)->to_event));
}

void wly_timelines_attribute(const struct wly_timelines *timelines,
                             const struct wly_stretch *stretch, uint64_t *cause_ns,
                             struct whylate_evidence *evidence)
{
    const struct wly_timeline *timeline = &timelines->by_stream.items[stretch->stream];
    uint64_t left_ns = stretch->end_ns - stretch->start_ns;
    uint64_t queued_state_ns[WLY_KNOWN_STATES] = {0};
    uint64_t own = place_of_spell(timeline, stretch->spell);
    bool may_wait = !encloses_calls(timelines, stretch, own);
    if (may_wait && own < timeline->spells.count && ITEM(&timeline->spells, own)->was_overtaken &&
        ITEM(&timeline->spells, own)->journey == stretch->journey) {
        cause_ns[WHYLATE_CAUSE_AWAITING] += left_ns;
        left_ns = 0;
        if (evidence) {
            evidence->was_overtaken = true;
        }
    } else if (may_wait && own && stretch->free_ns > stretch->start_ns &&
               stretch->free_ns <= stretch->end_ns) {
        uint64_t queued_ns = attribute_queueing(timelines, stretch, own, queued_state_ns, evidence);
        queued_ns = WLY_MIN(queued_ns, left_ns);
        cause_ns[WHYLATE_CAUSE_QUEUED] += queued_ns;
        left_ns -= queued_ns;
    }
    if (wly_timeline_has_switches(timeline)) {
        uint64_t state_ns[WLY_KNOWN_STATES];
        bool was_free = attribute_states(timeline, stretch, own, state_ns, evidence);
        if (evidence) {
            evidence->faults_are_unknown |=
                wly_uncounted_touches(&timelines->uncounted, stretch->start_ns, stretch->end_ns) ||
                whylate_reader_property(timelines->reader, "faults_refused");
        }
        for (uint32_t state = 0; state < WLY_KNOWN_STATES; state++) {
            uint64_t own_ns = state_ns[state] - WLY_MIN(state_ns[state], queued_state_ns[state]);
            own_ns = WLY_MIN(own_ns, left_ns);
            cause_ns[state == WLY_SLOT_IDLE && was_free ? WHYLATE_CAUSE_AWAITING
                                                        : cause_of_slot[state]] += own_ns;
            left_ns -= own_ns;
        }
    }
    cause_ns[WHYLATE_CAUSE_UNKNOWN] += left_ns;
    if (wly_timeline_has_paused(timeline, stretch->start_ns)) {
        attribute_pauses(timeline->schedule, stretch, cause_ns);
    }
}
