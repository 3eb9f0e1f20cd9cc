/* The QoS scheduler's work of each step: the order of a queue, and its weight in the metric. */
#include "model.h"

#include "base/memory.h"

#define LEAST_SLACK_MS 0.1

static int class_of(const struct whylate_nr *nr, const struct nr_frame *frame)
{
    return WLY_MIN(frame->priority, nr->scenario->qos_classes - 1);
}

/* Lower is more urgent. */
static int rank_of(const struct whylate_nr *nr, int class)
{
    return (int)nr->scenario->qos_priority.values[class] * NR_MAX_CLASSES + class;
}

/* Frames that are generated for this step come last, and count only from the next. */
static int known_count(const struct whylate_nr *nr, const struct nr_link *link)
{
    int count = link->frame_count;
    while (count > 0 && nr_is_generated(&link->frames[count - 1]) &&
           link->frames[count - 1].arrival_slot >= nr_first_slot(nr)) {
        count--;
    }
    return count;
}

/* Sorts the frames that have not begun, and lays them end to end. Frames of 10, 10, 5, 7, 3 and 4
 * bytes in classes 1, 1, 1, 0, 1 and 0, with 15 bytes sent, take the order 0, 1, 3, 5, 2, 4. */
static void reorder(const struct whylate_nr *nr, struct nr_link *link, int count)
{
    struct nr_frame *frames = link->frames;
    int first = 0;
    while (first < count && frames[first].lo < link->sent) {
        first++;
    }
    for (int i = first + 1; i < count; i++) {
        struct nr_frame frame = frames[i];
        int place = i;
        for (; place > first &&
               rank_of(nr, class_of(nr, &frames[place - 1])) > rank_of(nr, class_of(nr, &frame));
             place--) {
            frames[place] = frames[place - 1];
        }
        frames[place] = frame;
    }
    int64_t start = count < link->frame_count ? frames[count].lo : link->queued;
    link->arrived = start;
    for (int i = count - 1; i >= first; i--) {
        frames[i].lo += start - frames[i].hi;
        frames[i].hi = start;
        start = frames[i].lo;
    }
    /* Frames that were purged leave a gap, which is sent as padding if it cannot be skipped. */
    if (first == 0 || frames[first - 1].hi <= link->sent) {
        link->sent = start;
    }
    link->floor = link->frame_count > 0 ? frames[0].lo : link->floor;
}

static double class_weight(const struct whylate_nr *nr, int class, int64_t oldest_slot)
{
    const struct whylate_nr_scenario *scenario = nr->scenario;
    double weight = 100 - scenario->qos_priority.values[class];
    double budget_ms =
        scenario->qos_pdb_ms.count > 0 ? scenario->qos_pdb_ms.values[class] : INFINITY;
    if (isinf(budget_ms)) {
        return weight;
    }
    double age_ms = (double)((nr_first_slot(nr) - oldest_slot) * nr->carrier.slot_ns) / 1e6;
    return weight * budget_ms / (age_ms < budget_ms ? budget_ms - age_ms : LEAST_SLACK_MS);
}

/* The downlink sums its waiting classes, and the uplink takes the most urgent. */
static double link_weight(const struct whylate_nr *nr, const struct nr_link *link, int count,
                          int direction)
{
    int64_t oldest_slots[NR_MAX_CLASSES];
    for (int class = 0; class < NR_MAX_CLASSES; class ++) {
        oldest_slots[class] = NR_NEVER;
    }
    for (const struct nr_frame *frame = link->frames; frame < link->frames + count; frame++) {
        int64_t *oldest_slot = &oldest_slots[class_of(nr, frame)];
        *oldest_slot =
            frame->hi > link->sent ? nr_min(*oldest_slot, frame->arrival_slot) : *oldest_slot;
    }
    double weight = 0;
    double idle_weight = INFINITY;
    int best_rank = INT32_MAX;
    for (int class = 0; class < nr->scenario->qos_classes; class ++) {
        idle_weight = fmin(idle_weight, 100 - nr->scenario->qos_priority.values[class]);
        if (oldest_slots[class] != NR_NEVER && direction == WHYLATE_NR_DL) {
            weight += class_weight(nr, class, oldest_slots[class]);
        } else if (oldest_slots[class] != NR_NEVER && rank_of(nr, class) < best_rank) {
            weight = class_weight(nr, class, oldest_slots[class]);
            best_rank = rank_of(nr, class);
        }
    }
    return weight > 0 ? weight : idle_weight;
}

void wly_nr_qos_begin_step(const struct whylate_nr *nr, struct nr_env *env)
{
    for (int direction = 0; direction < NR_DIRECTIONS; direction++) {
        for (int ue = 0; nr->carrier.active[direction] && ue < nr->ue_count; ue++) {
            struct nr_link *link = &env->links[direction][ue];
            int count = known_count(nr, link);
            reorder(nr, link, count);
            link->weight = (float)link_weight(nr, link, count, direction);
        }
    }
}
