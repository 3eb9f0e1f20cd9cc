/* Decides which start each step and finish belongs to, among the flows that have one id.
 *
 * The format takes an id to name one flow at a time, but writers reuse ids for flows that overlap,
 * such as all tasks posted to one queue. Those are taken to finish in order, which is a guess
 * unless a finish says how long it waited.
 */
#include "import/chrome/trace.h"

#define SEARCH_STARTS 1024 /* how many waiting starts a noted queue time is compared with */
#define QUEUE_TIME_SLACK_NS 1500000U /* it is in whole milliseconds, from another reading */

struct pairer {
    struct wly_chrome_point *points;
    size_t count;
    struct wly_chrome_pairing *pairings;
    uint32_t *waiting; /* starts, from `head` to before `tail` */
    size_t head, tail;
    bool overlaps;     /* the id is ever on two flows at a time */
    bool lacks_points; /* and then starts and finishes do not add up */
    bool has_company;  /* since none last waited, several starts have waited together */
};

/* A point that finds no flow open may precede its start at the same instant. */
static void put_starts_first(struct wly_chrome_point *points, size_t count)
{
    size_t open = 0;
    size_t start = 0;
    for (size_t i = 0; i < count; i++) {
        if (!open && points[i].kind != WLY_CHROME_FLOW_START) {
            start = WLY_MAX(start, i);
            while (start < count && points[start].time_ns == points[i].time_ns &&
                   points[start].kind != WLY_CHROME_FLOW_START) {
                start++;
            }
            if (start < count && points[start].time_ns == points[i].time_ns) {
                struct wly_chrome_point first = points[start];
                memmove(&points[i + 1], &points[i], (start - i) * sizeof first);
                points[i] = first;
            }
        }
        open += points[i].kind == WLY_CHROME_FLOW_START;
        open -= open && points[i].kind == WLY_CHROME_FLOW_FINISH;
    }
}

static void survey(struct pairer *pairer)
{
    size_t open = 0;
    bool has_begun = false;
    for (size_t i = 0; i < pairer->count; i++) {
        if (pairer->points[i].kind == WLY_CHROME_FLOW_START) {
            pairer->overlaps |= open++ > 0;
            has_begun = true;
        } else if (pairer->points[i].kind == WLY_CHROME_FLOW_FINISH) {
            /* Any number of slices may take in what one has sent out. */
            bool is_further = has_begun && pairer->points[i].is_own_slice;
            pairer->overlaps |= !open && has_begun && !is_further;
            pairer->lacks_points |= !open && !is_further;
            open -= open > 0;
        }
    }
    pairer->lacks_points = pairer->overlaps && (pairer->lacks_points || open);
}

/* For each finish: how many of the starts before it are needed, by it and by later finishes. */
static uint32_t *count_demands(const struct pairer *pairer)
{
    uint32_t *demands = wly_allocate(pairer->count, sizeof *demands);
    uint32_t demand = 0;
    for (size_t i = pairer->count; i-- > 0;) {
        demand += pairer->points[i].kind == WLY_CHROME_FLOW_FINISH;
        demand -= demand && pairer->points[i].kind == WLY_CHROME_FLOW_START;
        demands[i] = demand;
    }
    return demands;
}

/* The place of the oldest start that fits the finish's noted queue time, or `tail`. */
static size_t find_by_queue_time(const struct pairer *pairer, const struct wly_chrome_point *finish,
                                 size_t *fitting)
{
    uint64_t noted_ns = (uint64_t)(finish->queued_ms - 1) * 1000000U;
    size_t found = pairer->tail;
    for (size_t place = pairer->tail;
         place > pairer->head && pairer->tail - place < SEARCH_STARTS;) {
        uint64_t age_ns = finish->time_ns - pairer->points[pairer->waiting[--place]].time_ns;
        if (age_ns > noted_ns + QUEUE_TIME_SLACK_NS) {
            break;
        }
        if (age_ns + QUEUE_TIME_SLACK_NS >= noted_ns) {
            found = place;
            ++*fitting;
        }
    }
    return found;
}

static void pair_finish(struct pairer *pairer, size_t at, uint32_t demand)
{
    const struct wly_chrome_point *finish = &pairer->points[at];
    size_t waiting_count = pairer->tail - pairer->head;
    size_t place = waiting_count > demand ? pairer->tail - demand : pairer->head;
    bool is_doubtful = pairer->lacks_points || pairer->has_company;
    if (pairer->overlaps && finish->queued_ms) {
        size_t fitting = 0;
        size_t found = find_by_queue_time(pairer, finish, &fitting);
        if (!fitting && pairer->lacks_points) {
            return; /* its own start is more likely missing than any of these */
        }
        is_doubtful = !fitting || (fitting > 1 && is_doubtful);
        place = fitting ? found : place;
    } else {
        pairer->head = place; /* those passed over will not be needed */
    }
    uint32_t start = pairer->waiting[place];
    pairer->pairings[at].start = start;
    pairer->pairings[start].is_doubtful = is_doubtful;
    if (place == pairer->head) {
        pairer->head++;
    } else {
        memmove(&pairer->waiting[place], &pairer->waiting[place + 1],
                (--pairer->tail - place) * sizeof *pairer->waiting);
    }
}

struct wly_chrome_pairing *wly_chrome_pair_flows(struct wly_chrome_point *points, size_t count,
                                                 bool *overlaps)
{
    struct pairer pairer = {
        .points = points,
        .count = count,
        .pairings = wly_allocate(count, sizeof *pairer.pairings),
        .waiting = wly_allocate(count, sizeof *pairer.waiting),
    };
    put_starts_first(points, count);
    survey(&pairer);
    uint32_t *demands = count_demands(&pairer);
    for (size_t i = 0; i < count; i++) {
        pairer.pairings[i].start = WLY_CHROME_NO_START;
        if (points[i].kind == WLY_CHROME_FLOW_START) {
            pairer.pairings[i].start = pairer.waiting[pairer.tail++] = (uint32_t)i;
            pairer.pairings[i].is_doubtful = pairer.overlaps; /* until a finish tells better */
            pairer.has_company = pairer.tail - pairer.head > 1;
        } else if (pairer.head < pairer.tail && points[i].kind == WLY_CHROME_FLOW_STEP) {
            pairer.pairings[i].start = pairer.waiting[pairer.head];
        } else if (pairer.head < pairer.tail) {
            pair_finish(&pairer, i, demands[i]);
        }
    }
    *overlaps = pairer.overlaps;
    free(demands);
    free(pairer.waiting);
    return pairer.pairings;
}
