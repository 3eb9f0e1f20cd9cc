#include "analysis/comparison.h"

#include <math.h>

#define MAX_BLOCKS 32U
#define FIRST_BLOCK_JOURNEYS 4U
#define LEAST_BLOCKS 8U
#define LEAST_FOR_TAIL 500U
#define T_BEYOND_NOISE 4.5
#define MESSAGES_THAT_ARE_NO_STALL 100
#define BLOCKS_THAT_ARE_NO_STALL 3U /* one stall may lie across two */

/* Within a block, place 0 is the total and place n + 1 is hop n. */
#define TOTAL 0U
#define ABSENT UINT32_MAX

struct cell {
    struct whylate_histogram *time;
    WLY_ARRAY(uint64_t) cause_ns;
};

struct block {
    WLY_ARRAY(struct cell) cells;
};

struct wly_run_blocks {
    struct block all[MAX_BLOCKS];
    uint64_t journeys, journeys_per_block;
};

struct wly_run_blocks *wly_run_blocks_new(void)
{
    struct wly_run_blocks *blocks = wly_allocate(1, sizeof *blocks);
    blocks->journeys_per_block = FIRST_BLOCK_JOURNEYS;
    return blocks;
}

static void empty_block(struct block *block)
{
    for (size_t i = 0; i < block->cells.count; i++) {
        whylate_histogram_free(block->cells.items[i].time);
        free(block->cells.items[i].cause_ns.items);
    }
    free(block->cells.items);
    *block = (struct block){0};
}

void wly_run_blocks_free(struct wly_run_blocks *blocks)
{
    for (unsigned i = 0; i < MAX_BLOCKS; i++) {
        empty_block(&blocks->all[i]);
    }
    free(blocks);
}

static struct cell *cell_at(struct block *block, size_t place)
{
    struct cell *cell = WLY_AT(&block->cells, place);
    cell->time = cell->time ? cell->time : whylate_histogram_new();
    return cell;
}

static void merge_block(struct block *into, struct block *from)
{
    for (size_t place = 0; place < from->cells.count; place++) {
        const struct cell *source = &from->cells.items[place];
        if (source->time) {
            struct cell *cell = cell_at(into, place);
            whylate_histogram_merge(cell->time, source->time);
            for (size_t cause = 0; cause < source->cause_ns.count; cause++) {
                *WLY_AT(&cell->cause_ns, cause) += source->cause_ns.items[cause];
            }
        }
    }
    empty_block(from);
}

/* Blocks count in picoseconds, which either run may have. */
static uint64_t in_ps(uint64_t ns, uint64_t ps)
{
    return ps ? ps : WLY_MIN(ns, UINT64_MAX / 1000) * 1000;
}

void wly_run_blocks_add(const struct whylate_journey *journey, void *context)
{
    struct wly_run_blocks *blocks = context;
    if (journey->status != WHYLATE_COMPLETE) {
        return;
    }
    if (blocks->journeys == MAX_BLOCKS * blocks->journeys_per_block) {
        for (unsigned i = 1; i < MAX_BLOCKS; i++) {
            merge_block(&blocks->all[i / 2], &blocks->all[i]);
        }
        blocks->journeys_per_block *= 2;
    }
    struct block *block = &blocks->all[blocks->journeys++ / blocks->journeys_per_block];
    whylate_histogram_add(cell_at(block, TOTAL)->time, in_ps(journey->total_ns, journey->total_ps));
    for (const struct whylate_hop *hop = journey->hops; hop < journey->hops + journey->hop_count;
         hop++) {
        struct cell *cell = cell_at(block, hop->number + 1);
        whylate_histogram_add(cell->time, in_ps(hop->ns, hop->ps));
        for (uint32_t i = 0; i < hop->cause_count; i++) {
            *WLY_AT(&cell->cause_ns, hop->causes[i].cause) += hop->causes[i].ns;
        }
    }
}

/* What is measured in each block: the mean time of a cause, or else the share of times above a
 * threshold. Unlike a block's own percentile, that share does not depend on the block's size. */
struct question {
    uint32_t place, cause;
    bool is_of_cause;
    double threshold_ns;
};

static double answer(const struct cell *cell, const struct question *question)
{
    double sum = 0;
    if (question->is_of_cause) {
        sum = question->cause < cell->cause_ns.count ? (double)cell->cause_ns.items[question->cause]
                                                     : 0;
    } else {
        uint64_t value;
        uint64_t count;
        for (size_t cursor = 0; whylate_histogram_next(cell->time, &cursor, &value, &count);) {
            sum += (double)value / 1000 > question->threshold_ns ? (double)count : 0;
        }
    }
    return sum / (double)whylate_histogram_count(cell->time);
}

struct estimate {
    double mean, variance; /* of the mean */
    unsigned blocks;
    double answers[MAX_BLOCKS], counts[MAX_BLOCKS];
};

static struct estimate estimate(const struct wly_run_blocks *blocks,
                                const struct question *question)
{
    struct estimate result = {0};
    double squares = 0;
    double values = 0;
    for (uint64_t i = 0; i < blocks->journeys / blocks->journeys_per_block; i++) {
        const struct block *block = &blocks->all[i];
        if (question->place < block->cells.count && block->cells.items[question->place].time) {
            const struct cell *cell = &block->cells.items[question->place];
            result.answers[result.blocks] = answer(cell, question);
            result.counts[result.blocks] = (double)whylate_histogram_count(cell->time);
            double step = result.answers[result.blocks] - result.mean;
            result.mean += step / ++result.blocks;
            squares += step * step * (result.blocks - 1) / result.blocks;
            values += (double)whylate_histogram_count(cell->time);
        }
    }
    if (result.blocks >= LEAST_BLOCKS) {
        /* Even blocks that agree exactly leave a share uncertain by one value. */
        result.variance = squares / (result.blocks - 1) / result.blocks +
                          (question->is_of_cause ? 0 : 1 / (values * values));
    }
    return result;
}

/* A lasting change in part of a run makes its blocks differ, and so would pass for noise. Scattered
 * stalls are noise, since like runs differ in how many they have. */
static bool is_worse_in_part(const struct estimate *worse, const struct estimate *better)
{
    for (unsigned i = 0; i < better->blocks; i++) {
        if (better->answers[i] > 0.5) {
            return false;
        }
    }
    double slow = 0;
    for (unsigned i = 0, in_a_row = 0; i < worse->blocks; i++) {
        in_a_row = worse->answers[i] > 0.5 ? in_a_row + 1 : 0;
        slow = in_a_row ? slow + worse->answers[i] * worse->counts[i] : 0;
        if (in_a_row >= BLOCKS_THAT_ARE_NO_STALL && slow >= MESSAGES_THAT_ARE_NO_STALL) {
            return true;
        }
    }
    return false;
}

struct comparison {
    const struct wly_compared_run *before, *after;
    double least_change;
    struct wly_differences differences;
};

static void judge(struct comparison *comparison, struct wly_difference difference,
                  struct question of_before, struct question of_after, double least_ns)
{
    struct estimate before = estimate(comparison->before->blocks, &of_before);
    struct estimate after = estimate(comparison->after->blocks, &of_after);
    double before_ns = wly_exact_ns(difference.before_ns, difference.before_ps);
    double after_ns = wly_exact_ns(difference.after_ns, difference.after_ps);
    double change_ns = after_ns - before_ns;
    double lead = (after.mean - before.mean) * (change_ns < 0 ? -1 : 1);
    bool has_moved_in_part =
        !difference.is_cause &&
        (change_ns > 0 ? after_ns / 2 > before_ns && is_worse_in_part(&after, &before)
                       : before_ns / 2 > after_ns && is_worse_in_part(&before, &after));
    if (before.blocks < LEAST_BLOCKS || after.blocks < LEAST_BLOCKS) {
        difference.change = WLY_TOO_FEW;
    } else if (fabs(change_ns) > least_ns &&
               (lead > T_BEYOND_NOISE * sqrt(before.variance + after.variance) ||
                has_moved_in_part)) {
        difference.change = change_ns > 0 ? WLY_SLOWER : WLY_FASTER;
    }
    *WLY_APPEND(&comparison->differences.all) = difference;
}

/* Of the total, or of a hop. */
static uint64_t percentile(const struct whylate_summary *summary, uint32_t place, bool is_tail,
                           bool is_in_ps)
{
    const struct whylate_hop_summary *hop = place == TOTAL ? NULL : &summary->hops[place - 1];
    const struct whylate_distribution *times = is_in_ps ? (hop ? &hop->time_ps : &summary->total_ps)
                                                        : (hop ? &hop->time : &summary->total);
    return is_tail ? times->p99_ns : times->p50_ns;
}

static void compare_percentiles(struct comparison *comparison, struct wly_difference difference,
                                uint64_t least_count, uint32_t before_place, uint32_t after_place)
{
    const struct whylate_summary *before = comparison->before->summary;
    const struct whylate_summary *after = comparison->after->summary;
    for (int is_tail = 0; is_tail < 2; is_tail++) {
        difference.measure = is_tail ? "p99" : "p50";
        difference.before_ns = percentile(before, before_place, is_tail, false);
        difference.after_ns = percentile(after, after_place, is_tail, false);
        difference.before_ps = before->has_ps ? percentile(before, before_place, is_tail, true) : 0;
        difference.after_ps = after->has_ps ? percentile(after, after_place, is_tail, true) : 0;
        double before_ns = wly_exact_ns(difference.before_ns, difference.before_ps);
        double after_ns = wly_exact_ns(difference.after_ns, difference.after_ps);
        double between_ns = (before_ns + after_ns) / 2;
        double least_ns = comparison->least_change * before_ns;
        judge(comparison, difference,
              (struct question){.place = before_place, .threshold_ns = between_ns},
              (struct question){.place = after_place, .threshold_ns = between_ns}, least_ns);
        /* Such a change rests on a handful of values or stalls, which says nothing either way. */
        struct wly_difference *judged =
            &comparison->differences.all.items[comparison->differences.all.count - 1];
        bool has_doubled = fmax(before_ns, after_ns) / 2 > fmin(before_ns, after_ns);
        if (judged->change == WLY_WITHIN_NOISE &&
            (has_doubled || (is_tail && least_count < LEAST_FOR_TAIL)) &&
            fabs(after_ns - before_ns) > least_ns) {
            judged->change = WLY_TOO_FEW;
        }
    }
}

static uint32_t cause_named(const struct wly_compared_run *run, const char *name)
{
    for (uint32_t cause = 0; cause < run->summary->cause_count; cause++) {
        if (strcmp(whylate_cause_name(run->explainer, cause), name) == 0) {
            return cause;
        }
    }
    return ABSENT;
}

static uint64_t mean_cause_ns(const struct whylate_hop_summary *hop, uint32_t cause)
{
    return cause == ABSENT ? 0 : hop->cause_ns[cause] / hop->time.count;
}

static bool knows_states(const struct whylate_hop_summary *hop)
{
    return hop->cause_ns[WHYLATE_CAUSE_RUNNING] || hop->cause_ns[WHYLATE_CAUSE_PREEMPTED] ||
           hop->cause_ns[WHYLATE_CAUSE_BLOCKED];
}

static void compare_cause(struct comparison *comparison, struct wly_difference difference,
                          uint32_t before_number, uint32_t after_number)
{
    const struct whylate_hop_summary *before = &comparison->before->summary->hops[before_number];
    struct question of_before = {before_number + 1,
                                 cause_named(comparison->before, difference.measure), true, 0};
    struct question of_after = {after_number + 1,
                                cause_named(comparison->after, difference.measure), true, 0};
    /* Time that only one run can put a name to has not moved. */
    const struct whylate_hop_summary *after = &comparison->after->summary->hops[after_number];
    bool needs_states = of_before.cause <= WHYLATE_CAUSE_UNKNOWN ||
                        of_before.cause == WHYLATE_CAUSE_THROTTLED ||
                        of_before.cause == WHYLATE_CAUSE_AWAITING;
    if (needs_states && knows_states(before) != knows_states(after)) {
        return;
    }
    difference.is_cause = true;
    difference.before_ns = mean_cause_ns(before, of_before.cause);
    difference.after_ns = mean_cause_ns(after, of_after.cause);
    if (difference.before_ns || difference.after_ns) {
        judge(comparison, difference, of_before, of_after,
              comparison->least_change * before->time.mean_ns);
    }
}

static uint32_t same_hop_in(const struct whylate_summary *summary,
                            const struct whylate_hop_summary *hop)
{
    for (uint32_t number = 0; number < summary->hop_count; number++) {
        const struct whylate_hop_summary *other = &summary->hops[number];
        if (other->time.count && other->occurrence == hop->occurrence &&
            strcmp(other->from, hop->from) == 0 && strcmp(other->to, hop->to) == 0) {
            return number;
        }
    }
    return ABSENT;
}

static void compare_hop(struct comparison *comparison, uint32_t before_number,
                        uint32_t after_number)
{
    const struct wly_compared_run *before = comparison->before;
    const struct wly_compared_run *after = comparison->after;
    const struct whylate_hop_summary *hop = after_number == ABSENT
                                                ? &before->summary->hops[before_number]
                                                : &after->summary->hops[after_number];
    struct wly_difference difference = {
        .from = hop->from, .to = hop->to, .occurrence = hop->occurrence, .measure = "p50"};
    if (before_number == ABSENT || after_number == ABSENT) {
        *(after_number == ABSENT ? &difference.before_ns : &difference.after_ns) = hop->time.p50_ns;
        difference.change = after_number == ABSENT ? WLY_ONLY_BEFORE : WLY_ONLY_AFTER;
        *WLY_APPEND(&comparison->differences.all) = difference;
        return;
    }
    compare_percentiles(comparison, difference,
                        WLY_MIN(before->summary->hops[before_number].time.count, hop->time.count),
                        before_number + 1, after_number + 1);
    for (uint32_t cause = 0; cause < before->summary->cause_count; cause++) {
        difference.measure = whylate_cause_name(before->explainer, cause);
        compare_cause(comparison, difference, before_number, after_number);
    }
    for (uint32_t cause = 0; cause < after->summary->cause_count; cause++) {
        difference.measure = whylate_cause_name(after->explainer, cause);
        if (cause_named(before, difference.measure) == ABSENT) {
            compare_cause(comparison, difference, before_number, after_number);
        }
    }
}

struct wly_differences wly_compare_runs(const struct wly_compared_run *before,
                                        const struct wly_compared_run *after, double least_change)
{
    struct comparison comparison = {before, after, least_change, {{0}}};
    compare_percentiles(&comparison, (struct wly_difference){0},
                        WLY_MIN(before->summary->total.count, after->summary->total.count), TOTAL,
                        TOTAL);
    for (uint32_t number = 0; number < before->summary->hop_count; number++) {
        if (before->summary->hops[number].time.count) {
            compare_hop(&comparison, number,
                        same_hop_in(after->summary, &before->summary->hops[number]));
        }
    }
    for (uint32_t number = 0; number < after->summary->hop_count; number++) {
        if (after->summary->hops[number].time.count &&
            same_hop_in(before->summary, &after->summary->hops[number]) == ABSENT) {
            compare_hop(&comparison, ABSENT, number);
        }
    }
    return comparison.differences;
}

bool wly_share_has_grown(uint64_t before, uint64_t before_messages, uint64_t after,
                         uint64_t after_messages)
{
    double scale = (double)after_messages / (double)before_messages;
    double expected = (double)before * scale;
    return !before || (double)after - expected > T_BEYOND_NOISE * sqrt(expected * (1 + scale));
}
