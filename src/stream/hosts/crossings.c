/* Which way the messages of a route went. The times cannot say, as the clocks may differ by any
 * amount, so it takes the user's word, the stages' places and names, or how the times vary. */
#include <math.h>

#include "base/error.h"
#include "base/words.h"
#include "stream/hosts/hosts.h"

#define SENDING \
    "send sent sending snd tx transmit transmitted publish published write emit out egress"
#define RECEIVING \
    "receive received receiving recv recvd rcv rx take read in ingress arrive arrived arrival"
#define MESSAGES_TO_GUESS_FROM 20
#define MOST_STEPS 2000

static void add(struct wly_crossings *crossings, const struct wly_route *route, int side,
                uint32_t from, uint32_t to)
{
    *WLY_APPEND(&crossings->all) = (struct wly_crossing){route, side, from, to, false};
}

static int find_stage(const struct wly_route *route, int side, const char *name)
{
    for (uint32_t i = 0; i < route->stage_counts[side]; i++) {
        if (strcmp(route->stages[side][i].name, name) == 0) {
            return (int)i;
        }
    }
    return -1;
}

static int add_given(const struct wly_routes *routes, char *pair, struct wly_crossings *crossings,
                     struct whylate_error *error)
{
    char *receiver = pair;
    const char *sender = strsep(&receiver, "=");
    if (!receiver) {
        return wly_fail(
            error, "--crossings cannot take \"%s\"; write SENDING_STAGE=RECEIVING_STAGE", pair);
    }
    size_t count = crossings->all.count;
    for (size_t i = 0; i < 2 * routes->routes.count; i++) {
        const struct wly_route *route = &routes->routes.items[i / 2];
        int side = (int)(i % 2);
        int from = find_stage(route, side, sender);
        int to = find_stage(route, !side, receiver);
        if (from >= 0 && to >= 0) {
            add(crossings, route, side, (uint32_t)from, (uint32_t)to);
        }
    }
    if (crossings->all.count == count) {
        return wly_fail(error,
                        "--crossings: no message passes \"%s\" in one input and \"%s\" in another; "
                        "`whylate info` lists the stages",
                        sender, receiver);
    }
    return 0;
}

static void add_by_place(const struct wly_route *route, int side, struct wly_crossings *crossings)
{
    uint32_t last = route->stage_counts[side] - 1;
    if (route->stages[side][0].place == WHYLATE_PLACE_FIRST &&
        route->stages[!side][0].place != WHYLATE_PLACE_FIRST) {
        add(crossings, route, side, 0, 0);
    }
    uint32_t other_last = route->stage_counts[!side] - 1;
    if (route->stages[side][last].place == WHYLATE_PLACE_END &&
        route->stages[!side][other_last].place != WHYLATE_PLACE_END) {
        add(crossings, route, !side, other_last, last);
    }
}

/* Of several sending stages in a row it takes the first, and of receiving ones the last, since
 * "send.done" may well be stamped after "receive.begin". */
static uint32_t find_turns(const struct wly_route *route, int side, bool sending, uint32_t *turns)
{
    uint32_t count = 0;
    bool in_turn = false;
    for (uint32_t i = 0; i < route->stage_counts[side]; i++) {
        bool sends = wly_name_has_word(route->stages[side][i].name, SENDING);
        bool receives = wly_name_has_word(route->stages[side][i].name, RECEIVING);
        if (sends == receives) {
            continue;
        }
        if (sends == sending && !(sending && in_turn)) {
            count += !in_turn;
            turns[count - 1] = i;
        }
        in_turn = sends == sending;
    }
    return count;
}

static void add_by_name(const struct wly_route *route, int side, struct wly_crossings *crossings)
{
    uint32_t sends[WLY_MAX_ROUTE_STAGES];
    uint32_t receives[WLY_MAX_ROUTE_STAGES];
    uint32_t count = find_turns(route, side, true, sends);
    bool pair_up = count == find_turns(route, !side, false, receives);
    for (uint32_t i = 0; pair_up && i < count; i++) {
        add(crossings, route, side, sends[i], receives[i]);
    }
}

static int compare_doubles(const void *a, const void *b)
{
    return WLY_COMPARE(*(const double *)a, *(const double *)b);
}

/* How much the time between two stages varies. Steps from one message to the next leave out offset
 * and drift, and the largest are left out as stalls. */
static double variance(const struct wly_route *route, int side_a, uint32_t a, int side_b,
                       uint32_t b)
{
    double steps[MOST_STEPS];
    size_t count = WLY_MIN(route->message_count - 1, (size_t)MOST_STEPS);
    for (size_t i = 0; i < count; i++) {
        uint64_t gap = wly_route_time(route, i, side_b, b) - wly_route_time(route, i, side_a, a);
        uint64_t next =
            wly_route_time(route, i + 1, side_b, b) - wly_route_time(route, i + 1, side_a, a);
        steps[i] = pow((double)(int64_t)(next - gap), 2);
    }
    qsort(steps, count, sizeof *steps, compare_doubles);
    count -= count / 10;
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += steps[i];
    }
    return sum / (double)count;
}

/* Whether all of the other side's stages would always fit behind `stage`. */
static bool has_room(const struct wly_route *route, int side, uint32_t stage)
{
    for (size_t i = 0; i < route->message_count; i++) {
        uint64_t outer =
            wly_route_time(route, i, side, stage + 1) - wly_route_time(route, i, side, stage);
        uint64_t inner = wly_route_time(route, i, !side, route->stage_counts[!side] - 1) -
                         wly_route_time(route, i, !side, 0);
        if (outer <= inner) {
            return false;
        }
    }
    return true;
}

/* A round trip: one side's stages lie between two of the other's. Where hops vary independently,
 * the true order of the stages is the one whose hops vary least in sum. */
static void add_by_timing(const struct wly_route *route, struct wly_crossings *crossings)
{
    uint32_t last[2] = {route->stage_counts[0] - 1, route->stage_counts[1] - 1};
    double best = fmin(variance(route, 0, last[0], 1, 0), variance(route, 1, last[1], 0, 0));
    double second = INFINITY;
    double doubt = INFINITY;
    struct wly_crossing there = {.route = route, .is_guess = true};
    for (int side = 0; side < 2; side++) {
        for (uint32_t stage = 0; stage < last[side]; stage++) {
            if (!has_room(route, side, stage)) {
                continue;
            }
            double trips = variance(route, side, stage, !side, 0) +
                           variance(route, !side, last[!side], side, stage + 1);
            double cost = trips - variance(route, side, stage, side, stage + 1);
            second = fmin(second, fmax(cost, best));
            if (cost < best) {
                best = cost;
                doubt =
                    trips *
                    (0.1 + 1.5 / sqrt((double)WLY_MIN(route->message_count, (size_t)MOST_STEPS)));
                there.side = side;
                there.from = stage;
            }
        }
    }
    if (second - best > doubt) {
        *WLY_APPEND(&crossings->all) = there;
        *WLY_APPEND(&crossings->all) =
            (struct wly_crossing){route, !there.side, last[!there.side], there.from + 1, true};
    }
}

int wly_crossings_find(const struct wly_routes *routes, const char *given,
                       struct wly_crossings *crossings, struct whylate_error *error)
{
    if (given) {
        char *copy = wly_copy_text(given);
        char *rest = copy;
        int status = 0;
        for (char *pair; status == 0 && (pair = strsep(&rest, ","));) {
            status = add_given(routes, pair + strspn(pair, " "), crossings, error);
        }
        free(copy);
        return status;
    }
    for (size_t i = 0; i < routes->routes.count; i++) {
        const struct wly_route *route = &routes->routes.items[i];
        for (int side = 0; side < 2; side++) {
            add_by_name(route, side, crossings);
            add_by_place(route, side, crossings);
        }
        if (route->message_count >= MESSAGES_TO_GUESS_FROM) {
            add_by_timing(route, crossings);
        }
    }
    return 0;
}
