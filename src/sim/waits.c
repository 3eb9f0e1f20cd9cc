/* The transactions at a unit, and the records of their waits. reasons.c says why they wait. */
#include "sim/waits.h"

#include "sim/fifo_trace.h"
#include "sim/hindsight.h"
#include "sim/port_trace.h"
#include "sim/reasons.h"
#include "sim/trace.h"

#define KEPT_TRANSACTIONS 4096

/* A backlog drains for several times as long as its output was blocked. */
#define FADING 16U

/* A shorter open wait of a FIFO's lone writer is traffic, and its `refused` says all of it. */
#define LEAST_LONE_CYCLES 16U

static bool can_have(enum wly_wait_cause cause, enum wly_wait_detail detail)
{
    if (detail == WLY_DETAIL_BEHIND) {
        return cause == WLY_WAIT_QUEUED || cause == WLY_WAIT_ARBITRATION;
    }
    return detail == WLY_DETAIL_NONE || cause == WLY_WAIT_OWN || cause == WLY_WAIT_BACKPRESSURE;
}

void wly_wait_probes_define(struct whylate_sim *sim, struct wly_wait_probes *probes)
{
    for (enum wly_wait_cause cause = 0; cause < WLY_WAIT_CAUSE_COUNT; cause++) {
        for (enum wly_wait_detail detail = 0; detail < WLY_DETAIL_COUNT; detail++) {
            for (int has_id = 0; has_id < 2 && can_have(cause, detail); has_id++) {
                struct whylate_field fields[WLY_WAIT_DETAIL + 1];
                const struct whylate_event event = wly_wait_event(cause, detail, has_id, fields);
                wly_trace_define(sim, &probes->of[has_id][cause][detail], &event);
            }
        }
    }
}

void wly_waits_put(const struct wly_waits *waits, const struct wly_wait *wait, uint64_t until,
                   bool is_open)
{
    const struct wly_wait_reason *reason = &wait->reason;
    const bool has_id = wait->naming != WLY_ANONYMOUS;
    const bool explains_others = (wait->is_head || is_open) && reason->cause != WLY_WAIT_IN_FLIGHT;
    if (wait->since >= until || (!has_id && !explains_others)) {
        return;
    }
    const enum wly_wait_detail detail = reason->activity     ? WLY_DETAIL_ACTIVITY
                                        : reason->has_behind ? WLY_DETAIL_BEHIND
                                                             : WLY_DETAIL_NONE;
    const uint64_t values[] = {
        [WLY_WAIT_SINCE] = wait->since,
        [WLY_WAIT_UNTIL] = until,
        [WLY_WAIT_LINK] = wait->is_head ? wait->input->link : WLY_NO_LINK,
        [WLY_WAIT_ON] = reason->on,
        [WLY_WAIT_OPEN] = is_open,
        [WLY_WAIT_DETAIL] =
            reason->activity ? whylate_word_of_text(reason->activity) : reason->behind,
    };
    whylate_stream_write(waits->unit->stream, &waits->probes->of[has_id][reason->cause][detail],
                         waits->unit->cycle, has_id ? wait->id : 0, values,
                         WLY_WAIT_DETAIL + (detail != WLY_DETAIL_NONE));
}

/* Whether a held transaction is known to have been at the unit since its last record. */
static bool has_stayed(const struct wly_waits *waits, const struct wly_wait *wait)
{
    const bool may_have_come_back =
        waits->has_untraced_input || (waits->anonymous_sent_until > wait->since &&
                                      waits->anonymous_received_until > wait->since);
    return wait->input || wait->wanted || !may_have_come_back;
}

static void restart(const struct wly_waits *waits, struct wly_wait *wait)
{
    wait->since = waits->unit->cycle;
    if (wait->reason.cause == WLY_WAIT_OWN || wait->reason.is_run || wait->reason.is_undecided) {
        wait->reason = wly_plain_reason(wait->is_head ? WLY_WAIT_IN_FLIGHT : WLY_WAIT_OWN);
    }
}

static struct wly_undecided *undecided_of(const struct wly_waits *waits,
                                          const struct wly_wait *wait)
{
    return waits->undecided.count ? wly_undecided_of(waits, wait) : NULL;
}

void wly_waits_cut(struct wly_waits *waits, struct wly_wait *wait)
{
    const uint64_t cycle = waits->unit->cycle;
    if (wait->since < cycle && has_stayed(waits, wait)) {
        struct wly_undecided *undecided = undecided_of(waits, wait);
        wly_settle_reason(waits, wait, cycle);
        if (undecided) {
            wly_undecided_add(undecided, wait, cycle);
        } else {
            wly_waits_put(waits, wait, cycle, false);
        }
    }
    restart(waits, wait);
}

/* The unit has shown which output the transaction wants. */
static void review(struct wly_waits *waits, struct wly_wait *wait, struct wly_output *output)
{
    struct wly_undecided *undecided = undecided_of(waits, wait);
    if (undecided) {
        wly_waits_cut(waits, wait);
        wly_decide(waits, undecided, output);
    } else if (wait->reason.cause == WLY_WAIT_OWN && !wait->wanted && has_stayed(waits, wait)) {
        wly_review_stay(waits, wait, output);
    }
}

static bool find_head(struct wly_input *input)
{
    return input->has_head ||
           (input->port ? wly_port_trace_find_head(input) : wly_fifo_trace_find_head(input));
}

struct wly_wait *wly_waits_held(const struct wly_waits *waits, uint64_t id)
{
    struct wly_wait *wait = wly_map_get_pointer(&waits->held, id, 0);
    return wait ? wait : wly_map_get_pointer(&waits->held_earlier, id, 0);
}

struct wly_wait *wly_waits_find(struct wly_waits *waits, uint64_t id)
{
    for (size_t i = 0; i < waits->inputs.count; i++) {
        struct wly_input *input = waits->inputs.items[i];
        if (find_head(input) && input->head.id == id && input->head.naming != WLY_ANONYMOUS) {
            return &input->head;
        }
    }
    return wly_waits_held(waits, id);
}

static void release(struct wly_waits *waits, struct wly_wait *wait)
{
    for (size_t i = 0; wait->is_watched; i++) {
        if (waits->watched.items[i] == wait) {
            waits->watched.items[i] = waits->watched.items[--waits->watched.count];
            wait->is_watched = false;
        }
    }
    wait->next_free = waits->free_waits;
    waits->free_waits = wait;
}

static void release_all(struct wly_waits *waits, struct wly_map *map)
{
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->slots[i].value) {
            release(waits, (struct wly_wait *)(uintptr_t)map->slots[i].value);
        }
    }
    wly_map_free(map);
}

void wly_waits_forget(struct wly_waits *waits, uint64_t id)
{
    struct wly_wait *wait = wly_waits_held(waits, id);
    if (wait) {
        wly_map_remove(wly_map_get(&waits->held, id, 0) ? &waits->held : &waits->held_earlier, id,
                       0);
        release(waits, wait);
    }
}

/* Whether a busy output has not yet got past the older half of what the unit holds. */
static bool has_backlog(const struct wly_waits *waits)
{
    bool has = false;
    for (size_t i = 0; i < waits->outputs.count; i++) {
        const struct wly_output *output = waits->outputs.items[i];
        has |=
            output->run_until > waits->held_since && output->accepted_came_at <= waits->held_since;
    }
    return has;
}

static struct wly_wait *hold(struct wly_waits *waits, uint64_t id)
{
    wly_waits_forget(waits, id);
    if (waits->held.count >= KEPT_TRANSACTIONS &&
        (waits->held.count >= WLY_SIM_MAX_BACKLOG || !has_backlog(waits))) {
        waits->held_since = waits->unit->cycle;
        release_all(waits, &waits->held_earlier);
        waits->held_earlier = waits->held;
        waits->held = (struct wly_map){0};
    }
    struct wly_wait *wait = waits->free_waits ? waits->free_waits : wly_allocate(1, sizeof *wait);
    waits->free_waits = wait->next_free;
    *wait = (struct wly_wait){.id = id,
                              .naming = WLY_NAMED,
                              .since = waits->unit->cycle,
                              .came_at = waits->unit->cycle,
                              .reason = wly_plain_reason(WLY_WAIT_OWN)};
    wly_map_put(&waits->held, id, 0, (uintptr_t)wait);
    return wait;
}

struct wly_wait *wly_waits_need(struct wly_waits *waits, uint64_t id)
{
    struct wly_wait *wait = wly_waits_find(waits, id);
    if (!wait) {
        wait = hold(waits, id);
        wait->is_new = true;
    }
    return wait;
}

static void watch(struct wly_waits *waits, struct wly_wait *wait)
{
    if (!wait->is_head && !wait->is_watched) {
        wait->is_watched = true;
        *WLY_APPEND(&waits->watched) = wait;
    }
}

static void serve(struct wly_waits *waits, const struct wly_wait *wait)
{
    waits->served = wait->input;
    wait->input->served_until = waits->unit->cycle + 1;
    wait->input->served_id = wait->id;
    wait->input->served_has_id = wait->naming != WLY_ANONYMOUS;
}

/* A wait needs no record of its own if the stage that ends it has its cause. */
static bool receive_says_it(const struct wly_wait *wait)
{
    return wait->reason.cause == WLY_WAIT_IN_FLIGHT && wait->naming == WLY_NAMED;
}

struct wly_undecided *wly_waits_take(struct wly_waits *waits, struct wly_input *input)
{
    find_head(input);
    struct wly_wait *head = &input->head;
    if (!receive_says_it(head)) {
        wly_waits_cut(waits, head);
    }
    struct wly_undecided *undecided = undecided_of(waits, head);
    if (undecided) {
        wly_undecided_end(undecided, true);
    }
    input->has_head = false;
    input->taken_until = waits->unit->cycle + 1;
    input->taken_id = head->id;
    input->taken_has_id = head->naming != WLY_ANONYMOUS;
    serve(waits, head);
    if (!input->taken_has_id) {
        waits->anonymous_received_until = input->taken_until;
    } else if (!head->is_passed && waits->is_always_active) {
        struct wly_wait *held = hold(waits, head->id);
        held->input = input;
        if (head->tried_until == input->taken_until) {
            wly_waits_refuse(waits, head->wanted, held);
        }
    }
    return undecided;
}

static void extend_run(struct wly_output *output, uint64_t cycle)
{
    if (output->run_until < cycle) {
        output->run_since = cycle;
        output->run_refusals = 0;
    }
    output->run_until = cycle + 1;
}

/* A longer stretch of refusals is remembered in place of another, which fades as it ages. */
static void note_refusal(struct wly_waits *waits, struct wly_output *output)
{
    const uint64_t cycle = waits->unit->cycle;
    if (output->accepted_until == cycle + 1 || output->refused_until == cycle + 1) {
        return;
    }
    extend_run(output, cycle);
    output->run_refusals++;
    output->refusing_since = output->refused_until < cycle ? cycle : output->refusing_since;
    waits->refused_until = output->refused_until = cycle + 1;
    if (cycle + 1 - output->refusing_since + (cycle - output->blocked_until) / FADING >=
        output->blocked_until - output->blocked_since) {
        output->blocked_since = output->refusing_since;
        output->blocked_until = cycle + 1;
    }
}

/* An output that was found full still refuses while the unit sleeps, or waits to try again. */
static void extend_refusals(struct wly_waits *waits)
{
    const uint64_t cycle = waits->unit->cycle;
    for (size_t i = 0; waits->refused_until >= cycle && i < waits->outputs.count; i++) {
        struct wly_output *output = waits->outputs.items[i];
        if (output->refused_until == cycle && cycle > 0 && wly_output_is_full(output, cycle)) {
            note_refusal(waits, output);
        }
    }
}

void wly_waits_find_full(struct wly_waits *waits, struct wly_output *output)
{
    const uint64_t cycle = waits->unit->cycle;
    if (waits->peek_count == 1) {
        waits->peeked->found_full = output;
        waits->peeked->found_full_until = cycle + 1;
    }
    waits->peek_count = 0;
    note_refusal(waits, output);
}

void wly_waits_refuse(struct wly_waits *waits, struct wly_output *output, struct wly_wait *wait)
{
    if (wait) {
        waits->peek_count = 0;
    }
    wly_waits_find_full(waits, output);
    if (wait) {
        wait->since = has_stayed(waits, wait) ? wait->since : waits->unit->cycle;
        review(waits, wait, output);
        wait->wanted = output;
        wait->tried_until = waits->unit->cycle + 1;
        output->refused_id = wait->id;
        watch(waits, wait);
    }
}

void wly_waits_accept(struct wly_waits *waits, struct wly_output *output, struct wly_wait *wait)
{
    const uint64_t cycle = waits->unit->cycle;
    if (wait) {
        review(waits, wait, output);
        const bool write_says_it = output->side && !wait->is_head && wait->wanted == output &&
                                   wait->reason.cause == WLY_WAIT_BACKPRESSURE;
        if (!write_says_it && !receive_says_it(wait)) {
            wly_waits_cut(waits, wait);
        }
        wait->is_passed = true;
        if (wait->input) {
            waits->serves_several |= waits->sent_from && waits->sent_from != wait->input;
            waits->sent_from = wait->input;
            serve(waits, wait);
        }
    } else {
        waits->anonymous_sent_until = cycle + 1;
    }
    waits->peek_count = 0;
    extend_run(output, cycle);
    output->accepted_until = cycle + 1;
    output->accepted_has_id = wait != NULL;
    output->accepted_id = wait ? wait->id : 0;
    output->accepted_came_at = wait && !wait->is_head ? wait->came_at : cycle;
    output->accepted_from = wait ? wait->input : NULL;
}

struct wly_undecided *wly_waits_stamp(struct wly_waits *waits, uint64_t id, bool has_cause)
{
    struct wly_wait *wait = wly_waits_need(waits, id);
    wait->is_new = false;
    if (has_cause) {
        /* The model's word holds for the transaction. Those behind it still need the wait. */
        struct wly_wait for_others = *wait;
        for_others.naming = WLY_ANONYMOUS;
        wly_waits_cut(waits, &for_others);
        restart(waits, wait);
    } else {
        /* A stay in which some output refused may have been a queue, as its send will show. */
        if (wait->reason.cause == WLY_WAIT_OWN && !wait->wanted &&
            wait->since < waits->unit->cycle && waits->refused_until > 0) {
            wly_undecided_need(waits, wait);
        }
        wly_waits_cut(waits, wait);
    }
    struct wly_undecided *undecided = undecided_of(waits, wait);
    if (undecided) {
        wly_undecided_end(undecided, false);
    }
    return undecided;
}

static void give_reason(struct wly_waits *waits, struct wly_wait *wait,
                        struct wly_wait_reason reason)
{
    if (!wly_is_same_reason(&wait->reason, &reason)) {
        wly_waits_cut(waits, wait);
    }
    if (reason.is_undecided) {
        wly_undecided_need(waits, wait);
    }
    wait->reason = reason;
}

/* A held transaction is watched while it is tried, or is the last that its output refused. */
static void commit_watched(struct wly_waits *waits)
{
    size_t kept = 0;
    for (size_t i = 0; i < waits->watched.count; i++) {
        struct wly_wait *wait = waits->watched.items[i];
        if (wait->is_new && wait->wanted->port) {
            wly_port_trace_offer(wait->wanted->port, wait);
        }
        if (wait->tried_until == waits->unit->cycle + 1 || wait->wanted->refused_id == wait->id) {
            give_reason(waits, wait, wly_reason_of(waits, wait));
            wait->is_watched = wait->reason.cause != WLY_WAIT_OWN;
        } else {
            wait->is_watched = false;
        }
        waits->watched.items[kept] = wait;
        kept += wait->is_watched;
    }
    waits->watched.count = kept;
}

void wly_waits_commit(struct wly_waits *waits)
{
    for (size_t i = 0; i < waits->sends.count; i++) {
        wly_port_trace_commit_send(waits, &waits->sends.items[i]);
    }
    for (const struct wly_fifo_side *side = waits->unit->sides; side; side = side->next_in_unit) {
        wly_fifo_trace_commit_waits(side);
    }
    extend_refusals(waits);
    if (waits->undecided.count > 0) {
        wly_decide_ended(waits);
    }
    commit_watched(waits);
    bool has_head = false;
    for (size_t i = 0; i < waits->inputs.count; i++) {
        struct wly_input *input = waits->inputs.items[i];
        if (!find_head(input)) {
            continue;
        }
        has_head = true;
        if (input->head.is_passed) { /* a copy has gone on under its id */
            input->head.naming = WLY_ANONYMOUS;
            input->head.is_passed = false;
        }
        give_reason(waits, &input->head, wly_reason_of(waits, &input->head));
        if (input->port) {
            wly_port_trace_queue_arrivals(waits, input);
        }
    }
    if (waits->undecided.count > 0) {
        wly_note_outputs(waits);
    }
    waits->sends.count = 0;
    waits->peek_count = 0;
    waits->served = waits->sent_from = NULL;
    waits->is_active =
        waits->is_always_active || has_head || waits->held.count + waits->held_earlier.count > 0;
}

static void put_open_head(struct wly_waits *waits, struct wly_input *input)
{
    struct wly_undecided *undecided = undecided_of(waits, &input->head);
    if (undecided) {
        wly_undecided_add(undecided, &input->head, waits->unit->cycle);
        wly_decide_open(waits, undecided);
    } else {
        wly_waits_put(waits, &input->head, waits->unit->cycle, true);
    }
}

/* An output that the unit has only found full gets a wait without an id, for those queued at it. */
static void put_open(struct wly_waits *waits)
{
    const uint64_t cycle = waits->unit->cycle;
    for (size_t i = 0; i < waits->inputs.count; i++) {
        struct wly_input *input = waits->inputs.items[i];
        if (input->has_head) {
            put_open_head(waits, input);
        }
        (input->port ? wly_port_trace_put_queued : wly_fifo_trace_put_queued)(waits, input);
    }
    for (size_t i = 0; i < waits->watched.count; i++) {
        const struct wly_wait *wait = waits->watched.items[i];
        if (waits->is_always_active || cycle - wait->since >= LEAST_LONE_CYCLES) {
            wly_waits_put(waits, wait, cycle, true);
        }
        wait->wanted->refused_until = 0;
    }
    for (size_t i = 0; i < waits->outputs.count; i++) {
        const struct wly_output *output = waits->outputs.items[i];
        if (output->refused_until == cycle && waits->held.count + waits->held_earlier.count > 0) {
            const struct wly_wait refusal = {.since = output->refusing_since,
                                             .reason = wly_held_by(output)};
            wly_waits_put(waits, &refusal, cycle, true);
        }
    }
}

void wly_waits_close(struct wly_waits *waits)
{
    if (waits->unit->stream) {
        put_open(waits);
    }
    release_all(waits, &waits->held);
    release_all(waits, &waits->held_earlier);
    while (waits->free_waits) {
        struct wly_wait *wait = waits->free_waits;
        waits->free_waits = wait->next_free;
        free(wait);
    }
    for (size_t i = 0; i < waits->outputs.count; i++) {
        free(waits->outputs.items[i]->past.items);
    }
    free(waits->undecided.items);
    free(waits->inputs.items);
    free(waits->outputs.items);
    free(waits->watched.items);
    free(waits->sends.items);
    free(waits->activities.items);
    free(waits->activity_probes.items);
    wly_names_free(&waits->activity_names);
}
