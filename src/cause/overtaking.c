#include "cause/overtaking.h"

#include "cause/spells.h"

#define SPELLS_WEIGHED 8U
#define MAX_SILENCES 256U
#define LONGEST_UNSEEN_NS 2000000U /* the collector says what a longer sleep was for */
#define PAUSES_COMPARED 3U

/* They are kept ever shorter, so the first that ends after a time is the longest since then. */
void wly_timeline_note_silence(struct wly_timeline *timeline, uint64_t until_ns)
{
    struct wly_stall stall = {until_ns, until_ns - timeline->stamped_ns};
    size_t *count = &timeline->stalls.count;
    while (*count &&
           (timeline->stalls.items[*count - 1].ns <= stall.ns || *count == MAX_SILENCES)) {
        --*count;
        stall.ns = WLY_MAX(stall.ns, timeline->stalls.items[*count].ns);
    }
    if (timeline->stamped_ns) {
        *WLY_APPEND(&timeline->stalls) = stall;
    }
}

static uint64_t longest_stall_ns(const struct wly_timeline *timeline, uint64_t start_ns,
                                 uint64_t end_ns)
{
    uint64_t longest_ns = end_ns - WLY_MIN(end_ns, timeline->stamped_ns);
    for (size_t i = timeline->stalls.count;
         i-- > 0 && timeline->stalls.items[i].until_ns > start_ns;) {
        const struct wly_stall *stall = &timeline->stalls.items[i];
        longest_ns = WLY_MAX(longest_ns, WLY_MIN(stall->ns, stall->until_ns - start_ns));
    }
    return longest_ns;
}

/* A thread that takes in new messages by itself sleeps for want of work, unless it does so between
 * two stamps of one message. */
static uint64_t work_ns(const struct wly_timeline *timeline, const struct wly_spell *spell,
                        uint64_t start_ns)
{
    uint64_t ns = spell->end_ns - spell->start_ns;
    if (spell->is_bounded || timeline->begun_ns <= start_ns ||
        !wly_timeline_has_switches(timeline) || spell == timeline->spells.items) {
        return ns;
    }
    uint64_t asleep_ns = spell->state_ns[WLY_SLOT_BLOCKED] - spell[-1].state_ns[WLY_SLOT_BLOCKED] +
                         spell->state_ns[WLY_SLOT_IDLE] - spell[-1].state_ns[WLY_SLOT_IDLE];
    return ns - WLY_MIN(ns, asleep_ns);
}

/* The shortest of the last few times for which it had no message, before `time_ns`. */
static uint64_t usual_pause_ns(const struct wly_timeline *timeline, uint64_t time_ns)
{
    const struct wly_spell *spells = timeline->spells.items;
    uint64_t shortest_ns = UINT64_MAX;
    unsigned pauses = 0;
    for (size_t i = timeline->spells.count;
         i-- > 0 && timeline->spells.count - i <= 4 * SPELLS_WEIGHED && pauses < PAUSES_COMPARED;) {
        if (spells[i].end_ns + WLY_SHORTEST_STALL_NS < time_ns) {
            shortest_ns = WLY_MIN(shortest_ns, time_ns - spells[i].end_ns);
            pauses++;
        }
        time_ns = WLY_MIN(time_ns, spells[i].start_ns);
    }
    return pauses == PAUSES_COMPARED ? shortest_ns : 0;
}

/* A hop that spans only two of a loop's sleeps has half of its time in one, and yet no stall:
 *
 *     reply 74, ...1 ms..., call 75, ...1 ms..., call 76, reply 76, ...1 ms..., reply 75
 */
static bool sleeps_as_usual(const struct wly_timeline *timeline, uint64_t start_ns, uint64_t end_ns,
                            uint64_t gap_ns)
{
    uint64_t ns = end_ns - start_ns;
    if (gap_ns > LONGEST_UNSEEN_NS || gap_ns * 3 >= ns * 2 ||
        !wly_timeline_has_switches(timeline) ||
        gap_ns * 2 / 3 > usual_pause_ns(timeline, start_ns)) {
        return false;
    }
    struct wly_spell hop = {.start_ns = start_ns, .end_ns = end_ns};
    wly_spell_add_states(timeline, &hop, &(struct wly_spell){0});
    return (hop.state_ns[WLY_SLOT_BLOCKED] + hop.state_ns[WLY_SLOT_IDLE]) * 4 >= ns * 3;
}

bool wly_thread_was_free(const struct wly_timeline *timeline, uint64_t start_ns, uint64_t end_ns)
{
    if (end_ns <= start_ns) {
        return false;
    }
    uint64_t gap_ns = WLY_MAX(longest_stall_ns(timeline, start_ns, end_ns),
                              end_ns - WLY_MIN(end_ns, timeline->youngest_ns));
    if (gap_ns * 2 >= end_ns - start_ns && !sleeps_as_usual(timeline, start_ns, end_ns, gap_ns)) {
        return false;
    }
    uint64_t older_ns = 0;
    uint64_t since_ns = start_ns;
    for (size_t back = 1; back <= WLY_MIN(timeline->spells.count, SPELLS_WEIGHED); back++) {
        const struct wly_spell *spell = &timeline->spells.items[timeline->spells.count - back];
        if (spell->end_ns <= start_ns) {
            break;
        }
        since_ns = back == SPELLS_WEIGHED ? WLY_MAX(spell->start_ns, since_ns) : since_ns;
        older_ns += spell->born_ns <= start_ns
                        ? WLY_MIN(work_ns(timeline, spell, start_ns), spell->end_ns - start_ns)
                        : 0;
    }
    return older_ns * 4 < end_ns - WLY_MIN(since_ns, end_ns);
}
