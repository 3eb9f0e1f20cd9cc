#include "sim/hindsight.h"

#include "sim/reasons.h"

/* A unit that registers what it has found acts on it this many edges later, at most. */
#define SLACK_CYCLES 4U

struct part {
    struct wly_wait wait;
    uint64_t until;
};

struct postponed {
    const struct whylate_probe *probe;
    uint64_t *values; /* with the texts behind them */
    uint32_t count;
};

struct wly_undecided {
    uint64_t id;
    struct wly_input *input; /* while it is that link's head */
    bool has_id, has_ended, is_taken, is_open;
    uint64_t since;
    const struct wly_output *looked_to; /* was found full just after a look at this head alone */
    WLY_ARRAY(struct part) parts;
    WLY_ARRAY(struct postponed) records;
};

struct wly_undecided *wly_undecided_of(const struct wly_waits *waits, const struct wly_wait *wait)
{
    for (size_t i = 0; i < waits->undecided.count; i++) {
        struct wly_undecided *undecided = waits->undecided.items[i];
        if (wait->is_head ? undecided->input == wait->input
                          : !undecided->input && undecided->has_id && undecided->id == wait->id) {
            return undecided;
        }
    }
    return NULL;
}

struct wly_undecided *wly_undecided_need(struct wly_waits *waits, const struct wly_wait *wait)
{
    struct wly_undecided *undecided = wly_undecided_of(waits, wait);
    if (!undecided) {
        undecided = *WLY_APPEND(&waits->undecided) = wly_allocate(1, sizeof *undecided);
        *undecided = (struct wly_undecided){.id = wait->id,
                                            .input = wait->is_head ? wait->input : NULL,
                                            .has_id = wait->naming != WLY_ANONYMOUS,
                                            .since = wait->since};
    }
    return undecided;
}

void wly_undecided_add(struct wly_undecided *undecided, const struct wly_wait *wait, uint64_t until)
{
    *WLY_APPEND(&undecided->parts) = (struct part){*wait, until};
    if (undecided->input && undecided->input->found_full_until > undecided->since) {
        undecided->looked_to = undecided->input->found_full;
    }
}

void wly_undecided_end(struct wly_undecided *undecided, bool is_taken)
{
    undecided->has_ended = true;
    undecided->is_taken |= is_taken;
    undecided->input = is_taken ? NULL : undecided->input;
}

static const char *text_at(const uint64_t *values, const struct whylate_field *fields, uint32_t i)
{
    return fields && fields[i].type == WHYLATE_TYPE_TEXT ? (const char *)(uintptr_t)values[i]
                                                         : NULL;
}

void wly_write_after(const struct wly_waits *waits, struct wly_undecided *undecided,
                     const struct whylate_probe *probe, uint64_t id, const uint64_t *values,
                     const struct whylate_field *fields, uint32_t field_count)
{
    if (!undecided) {
        whylate_stream_write(waits->unit->stream, probe, waits->unit->cycle, id, values,
                             field_count);
        return;
    }
    size_t bytes = field_count * sizeof *values;
    for (uint32_t i = 0; i < field_count; i++) {
        bytes += text_at(values, fields, i) ? strlen(text_at(values, fields, i)) + 1 : 0;
    }
    uint64_t *copy = wly_allocate(bytes + 1, 1);
    char *texts = (char *)(copy + field_count);
    for (uint32_t i = 0; i < field_count; i++) {
        const char *text = text_at(values, fields, i);
        copy[i] = text ? whylate_word_of_text(texts) : values[i];
        texts = text ? stpcpy(texts, text) + 1 : texts;
    }
    *WLY_APPEND(&undecided->records) = (struct postponed){probe, copy, field_count};
}

/* What the output did at an edge, or NULL. `*until` is cut to where that changes. */
static const struct wly_output_span *span_at(const struct wly_output *output, uint64_t edge,
                                             uint64_t *until)
{
    size_t low = 0;
    for (size_t high = output->past.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (output->past.items[middle].until > edge) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    if (low == output->past.count) {
        return NULL;
    }
    const struct wly_output_span *span = &output->past.items[low];
    *until = WLY_MIN(*until, span->since <= edge ? span->until : span->since);
    return span->since <= edge ? span : NULL;
}

static bool goes_on(const struct wly_output *output, const struct wly_output_span *span,
                    uint64_t cycle)
{
    return span->until >= cycle && span->state != WLY_OUTPUT_USED &&
           output->accepted_until != cycle + 1 && wly_output_is_full(output, cycle);
}

/*
 * From which edge an output that was found full accounts for a head that was never sent to it, or
 * UINT64_MAX. The head must have moved as soon as the output got room, or must stand with it. And
 * the output may have been used for others once for each input: more than that shows a unit that
 * had room, and left the head all the same.
 */
static uint64_t accounts_since(const struct wly_waits *waits, const struct wly_undecided *undecided,
                               const struct wly_output *output)
{
    const uint64_t cycle = waits->unit->cycle;
    const struct wly_output_span *spans = output->past.items;
    size_t at = output->past.count;
    while (
        undecided->is_taken && at > 0 &&
        (spans[at - 1].state != WLY_OUTPUT_FOUND_FULL || goes_on(output, &spans[at - 1], cycle))) {
        at--;
    }
    if (at == 0 || spans[at - 1].state != WLY_OUTPUT_FOUND_FULL ||
        spans[at - 1].until <= undecided->since ||
        spans[at - 1].until + (undecided->is_taken ? SLACK_CYCLES : 0) < cycle) {
        return UINT64_MAX;
    }
    uint64_t uses = 0;
    for (; at > 0 && spans[at - 1].until > undecided->since; at--) {
        const struct wly_output_span *span = &spans[at - 1];
        uses += span->state == WLY_OUTPUT_USED
                    ? span->until - WLY_MAX(span->since, undecided->since)
                    : 0;
        if (uses > waits->inputs.count) {
            return undecided->is_taken ? span->until : UINT64_MAX;
        }
    }
    return 0;
}

struct finding {
    const struct wly_output *wanted;
    const struct wly_output *blocker; /* by accounts_since(), if only one output does */
    uint64_t blocker_since;
    bool is_taken;
};

static struct finding find(const struct wly_waits *waits, const struct wly_undecided *undecided,
                           const struct wly_output *wanted)
{
    struct finding finding = {.wanted = wanted, .is_taken = undecided->is_taken};
    size_t count = 0;
    for (size_t i = 0; i < waits->outputs.count; i++) {
        const struct wly_output *output = waits->outputs.items[i];
        const uint64_t since = accounts_since(waits, undecided, output);
        if (since != UINT64_MAX) {
            finding.blocker = output;
            finding.blocker_since = since;
            count = output == undecided->looked_to ? 1 : count + 1;
            if (output == undecided->looked_to) {
                break;
            }
        }
    }
    finding.blocker = count == 1 ? finding.blocker : NULL;
    return finding;
}

static struct wly_wait_reason reason_at(const struct wly_waits *waits,
                                        const struct finding *finding, const struct wly_wait *wait,
                                        uint64_t edge, uint64_t *until)
{
    struct wly_wait_reason reason = wait->reason;
    if (!reason.is_undecided) {
        return reason;
    }
    const struct wly_output_span *span =
        finding->wanted ? span_at(finding->wanted, edge, until) : NULL;
    if (span) {
        return span->state == WLY_OUTPUT_USED ? span->winner : wly_held_by(finding->wanted);
    }
    /* Where inputs are served side by side, one that goes elsewhere takes no turn away. */
    if (finding->wanted && waits->serves_several) {
        reason = wly_plain_reason(WLY_WAIT_BACKPRESSURE);
    }
    reason.is_undecided = false;
    for (size_t i = 0; i < waits->outputs.count; i++) {
        const struct wly_output *output = waits->outputs.items[i];
        span = span_at(output, edge, until);
        if (!span || span->state != WLY_OUTPUT_FOUND_FULL) {
            continue;
        }
        if (output == finding->blocker && edge >= finding->blocker_since) {
            return wly_held_by(output);
        }
        if (!finding->is_taken || !goes_on(output, span, waits->unit->cycle)) {
            reason =
                (struct wly_wait_reason){.cause = WLY_WAIT_BACKPRESSURE, .on = WLY_UNSHOWN_LINK};
        }
    }
    return reason;
}

static void put_heads_parts(const struct wly_waits *waits, const struct wly_undecided *undecided,
                            const struct wly_output *wanted)
{
    const struct finding finding = find(waits, undecided, wanted);
    struct wly_wait open = undecided->parts.items[0].wait;
    uint64_t edge = open.since;
    for (size_t i = 0; i < undecided->parts.count; i++) {
        const struct part *part = &undecided->parts.items[i];
        for (uint64_t until; until = part->until, edge < until; edge = until) {
            const struct wly_wait_reason reason =
                reason_at(waits, &finding, &part->wait, edge, &until);
            if (!wly_is_same_reason(&open.reason, &reason) || open.naming != part->wait.naming) {
                wly_waits_put(waits, &open, edge, false);
                open.since = edge;
                open.naming = part->wait.naming;
            }
            open.reason = reason;
        }
    }
    wly_waits_put(waits, &open, edge, undecided->is_open);
}

void wly_decide(struct wly_waits *waits, struct wly_undecided *undecided, struct wly_output *wanted)
{
    struct wly_wait *first = undecided->parts.count ? &undecided->parts.items[0].wait : NULL;
    if (first && first->is_head) {
        undecided->is_taken |= wanted != NULL;
        put_heads_parts(waits, undecided, wanted);
    } else if (first) {
        if (wanted) {
            wly_review_stay(waits, first, wanted);
        }
        wly_waits_put(waits, first, waits->unit->cycle, false);
    }
    for (size_t i = 0; i < undecided->records.count; i++) {
        const struct postponed *record = &undecided->records.items[i];
        wly_write_after(waits, NULL, record->probe, undecided->has_id ? undecided->id : 0,
                        record->values, NULL, record->count);
        free(record->values);
    }
    size_t kept = 0;
    for (size_t i = 0; i < waits->undecided.count; i++) {
        waits->undecided.items[kept] = waits->undecided.items[i];
        kept += waits->undecided.items[i] != undecided;
    }
    waits->undecided.count = kept;
    free(undecided->parts.items);
    free(undecided->records.items);
    free(undecided);
}

void wly_decide_open(struct wly_waits *waits, struct wly_undecided *undecided)
{
    undecided->is_open = true;
    wly_decide(waits, undecided, NULL);
}

void wly_decide_ended(struct wly_waits *waits)
{
    for (size_t i = 0; i < waits->undecided.count;) {
        struct wly_undecided *undecided = waits->undecided.items[i];
        if (undecided->has_ended || undecided->parts.count >= WLY_SIM_MAX_KEPT_CHANGES) {
            wly_decide(waits, undecided, NULL);
        } else {
            i++;
        }
    }
}

/* Lets go of what no wait needs. A head that has outlasted half of the most is decided as it is. */
static void forget_past(struct wly_waits *waits, struct wly_output *output)
{
    const struct wly_output_span *spans = output->past.items;
    const uint64_t least_since =
        output->past.count < WLY_SIM_MAX_KEPT_CHANGES ? 0 : spans[output->past.count / 2].since;
    uint64_t needed_since = waits->unit->cycle;
    for (size_t i = waits->undecided.count; i-- > 0;) {
        struct wly_undecided *undecided = waits->undecided.items[i];
        if (undecided->since >= least_since) {
            needed_since = WLY_MIN(needed_since, undecided->since);
            continue;
        }
        struct wly_wait *head = &undecided->input->head;
        wly_undecided_add(undecided, head, waits->unit->cycle);
        head->since = waits->unit->cycle;
        wly_decide(waits, undecided, NULL);
        if (head->reason.is_undecided) {
            wly_undecided_need(waits, head); /* it comes last, and so is not met again */
        }
    }
    size_t first = 0;
    while (first < output->past.count && spans[first].until <= needed_since) {
        first++;
    }
    output->past.count -= first;
    memmove(output->past.items, spans + first, output->past.count * sizeof *spans);
}

void wly_note_outputs(struct wly_waits *waits)
{
    const uint64_t cycle = waits->unit->cycle;
    for (size_t i = 0; i < waits->outputs.count; i++) {
        struct wly_output *output = waits->outputs.items[i];
        struct wly_output_span span = {cycle, cycle + 1, WLY_OUTPUT_FULL, wly_lost_at(output)};
        span.winner.is_run = true;
        if (output->accepted_until == cycle + 1) {
            span.state = WLY_OUTPUT_USED;
        } else if (output->refused_until == cycle + 1) {
            span.state = WLY_OUTPUT_FOUND_FULL;
        } else if (!wly_output_is_full(output, cycle)) {
            continue;
        }
        const struct wly_output_span *spans = output->past.items;
        const size_t count = output->past.count;
        if (count > 0 && spans[count - 1].until == cycle && spans[count - 1].state == span.state) {
            span.since = spans[--output->past.count].since;
        } else if (count > 0 && count == output->past.capacity) {
            forget_past(waits, output);
        }
        *WLY_APPEND(&output->past) = span;
    }
}
