/* The transactions at a unit, and the records of their waits. reasons.c says why they wait. */
#include "sim/waits.h"

#include "sim/fifo_trace.h"
#include "sim/port_trace.h"
#include "sim/reasons.h"
#include "sim/trace.h"

#define KEPT_TRANSACTIONS 4096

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

void wly_waits_put(const struct wly_waits *waits, const struct wly_wait *wait, bool is_open)
{
    const struct wly_wait_reason *reason = &wait->reason;
    const bool has_id = wait->naming != WLY_ANONYMOUS;
    const bool explains_others = wait->is_head && reason->cause != WLY_WAIT_IN_FLIGHT;
    if (wait->since >= waits->unit->cycle || (!has_id && !explains_others)) {
        return;
    }
    const enum wly_wait_detail detail = reason->activity     ? WLY_DETAIL_ACTIVITY
                                        : reason->has_behind ? WLY_DETAIL_BEHIND
                                                             : WLY_DETAIL_NONE;
    const uint64_t values[] = {
        [WLY_WAIT_SINCE] = wait->since,
        [WLY_WAIT_UNTIL] = waits->unit->cycle,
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
    if (wait->reason.cause == WLY_WAIT_OWN || wait->reason.is_guess) {
        wait->reason = wly_plain_reason(wait->is_head ? WLY_WAIT_IN_FLIGHT : WLY_WAIT_OWN);
    }
}

void wly_waits_cut(struct wly_waits *waits, struct wly_wait *wait)
{
    if (wait->since < waits->unit->cycle && has_stayed(waits, wait)) {
        wly_settle_reason(waits, wait);
        wly_waits_put(waits, wait, false);
    }
    restart(waits, wait);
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

static struct wly_wait *hold(struct wly_waits *waits, uint64_t id)
{
    wly_waits_forget(waits, id);
    if (waits->held.count == KEPT_TRANSACTIONS) {
        release_all(waits, &waits->held_earlier);
        waits->held_earlier = waits->held;
        waits->held = (struct wly_map){0};
    }
    struct wly_wait *wait = waits->free_waits ? waits->free_waits : wly_allocate(1, sizeof *wait);
    waits->free_waits = wait->next_free;
    *wait = (struct wly_wait){.id = id,
                              .naming = WLY_NAMED,
                              .since = waits->unit->cycle,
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

void wly_waits_take(struct wly_waits *waits, struct wly_input *input)
{
    find_head(input);
    struct wly_wait *head = &input->head;
    if (!receive_says_it(head)) {
        wly_waits_cut(waits, head);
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
}

static void extend_run(struct wly_output *output, uint64_t cycle)
{
    if (output->run_until < cycle) {
        output->run_since = cycle;
        output->run_refusals = 0;
    }
    output->run_until = cycle + 1;
}

void wly_waits_find_full(struct wly_waits *waits, struct wly_output *output)
{
    const uint64_t cycle = waits->unit->cycle;
    if (waits->peek_count == 1) {
        waits->peeked->found_full = output;
        waits->peeked->found_full_until = cycle + 1;
    }
    waits->peek_count = 0;
    if (output->accepted_until != cycle + 1 && output->refused_until != cycle + 1) {
        extend_run(output, cycle);
        output->run_refusals++;
        output->refused_until = cycle + 1;
        waits->full_output = waits->full_output ? waits->full_output : output;
    }
}

void wly_waits_refuse(struct wly_waits *waits, struct wly_output *output, struct wly_wait *wait)
{
    if (wait) {
        waits->peek_count = 0;
    }
    wly_waits_find_full(waits, output);
    if (wait) {
        wait->since = has_stayed(waits, wait) ? wait->since : waits->unit->cycle;
        wly_review_reason(waits, wait, output);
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
        wly_review_reason(waits, wait, output);
        const bool write_says_it =
            output->side && !wait->is_head && wait->reason.cause == WLY_WAIT_BACKPRESSURE;
        if (!write_says_it && !receive_says_it(wait)) {
            wly_waits_cut(waits, wait);
        }
        wait->is_passed = true;
        if (wait->input) {
            serve(waits, wait);
        }
    } else {
        waits->anonymous_sent_until = cycle + 1;
    }
    waits->peek_count = 0;
    extend_run(output, cycle);
    output->accepting_since = output->accepted_until < cycle ? cycle : output->accepting_since;
    output->accepted_until = cycle + 1;
    output->accepted_has_id = wait != NULL;
    output->accepted_id = wait ? wait->id : 0;
    output->accepted_from = wait ? wait->input : NULL;
}

void wly_waits_stamp(struct wly_waits *waits, uint64_t id, bool has_cause)
{
    struct wly_wait *wait = wly_waits_need(waits, id);
    wait->is_new = false;
    if (has_cause) {
        /* The model's word holds for the transaction. Those behind it still need the wait. */
        struct wly_wait for_others = *wait;
        for_others.naming = WLY_ANONYMOUS;
        wly_waits_put(waits, &for_others, false);
        restart(waits, wait);
        return;
    }
    for (size_t i = 0; i < waits->outputs.count; i++) {
        struct wly_output *output = waits->outputs.items[i];
        if (output->side && wly_fifo_trace_has_written(output->side, id)) {
            wly_review_reason(waits, wait, output);
        }
    }
    wly_waits_cut(waits, wait);
}

static bool is_same(const struct wly_wait_reason *a, const struct wly_wait_reason *b)
{
    /* A run of lost edges is one wait, and names the last winner. */
    const bool is_run = a->cause == WLY_WAIT_ARBITRATION && a->is_guess;
    return a->cause == b->cause && a->is_guess == b->is_guess && a->activity == b->activity &&
           (is_run || (a->on == b->on && a->has_behind == b->has_behind && a->behind == b->behind));
}

static void give_reason(struct wly_waits *waits, struct wly_wait *wait,
                        struct wly_wait_reason reason)
{
    if (!is_same(&wait->reason, &reason)) {
        wly_waits_cut(waits, wait);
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
    waits->sends.count = 0;
    waits->peek_count = 0;
    waits->full_output = NULL;
    waits->served = NULL;
    waits->is_active =
        waits->is_always_active || has_head || waits->held.count + waits->held_earlier.count > 0;
}

static void put_open(struct wly_waits *waits)
{
    for (size_t i = 0; i < waits->inputs.count; i++) {
        struct wly_input *input = waits->inputs.items[i];
        if (input->has_head) {
            wly_waits_put(waits, &input->head, true);
        }
        if (input->has_head && input->port) {
            wly_port_trace_put_queued(waits, input);
        }
    }
    /* A lone writer's wait is all in its `refused`. */
    for (size_t i = 0; waits->is_always_active && i < waits->watched.count; i++) {
        wly_waits_put(waits, waits->watched.items[i], true);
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
    free(waits->inputs.items);
    free(waits->outputs.items);
    free(waits->watched.items);
    free(waits->sends.items);
    free(waits->activities.items);
    free(waits->activity_probes.items);
    wly_names_free(&waits->activity_names);
}
