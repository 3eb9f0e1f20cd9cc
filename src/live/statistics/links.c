#include "live/statistics/links.h"

#include <inttypes.h>

#define KEPT_STRETCHES 16384

struct stretch {
    uint64_t since, until;
};

struct link {
    uint64_t number;
    const char *name;
    struct wly_statistic *transfers, *throughput, *occupancy, *stall_cycles;
    struct wly_statistic *refused_cycles; /* NULL for a waveform's, which holds nothing */
    WLY_ARRAY(struct stretch) refusals;   /* the latest, apart and in order */
    bool has_refused;
    uint64_t refused_id, refused_since;
    uint64_t written_until;
    uint32_t sender, receiver; /* streams plus 1, once they are known */
};

struct wly_link_meaning wly_link_meaning_of(const struct whylate_event *event)
{
    enum wly_wait_cause cause = WLY_WAIT_OWN;
    enum wly_wait_detail detail;
    const bool is_wait = wly_is_wait(event, &cause, &detail);
    return (struct wly_link_meaning){
        .step = wly_link_step_of(event),
        .is_wait = is_wait,
        .is_backpressure = strcmp(event->cause, wly_wait_cause_name(WLY_WAIT_BACKPRESSURE)) == 0,
        .is_in_flight = is_wait && cause == WLY_WAIT_IN_FLIGHT,
        .is_queued = is_wait && cause == WLY_WAIT_QUEUED};
}

static struct wly_statistic *add(const struct wly_link_tallies *tallies, const struct link *link,
                                 const char *suffix, enum wly_measure measure, const char *unit,
                                 const char *description)
{
    char *name = wly_format_text("%s.%s", link->name, suffix);
    struct wly_statistic *statistic = wly_statistics_add(tallies->statistics, name, measure);
    statistic->unit = wly_copy_text(unit);
    statistic->description = wly_copy_text(description);
    free(name);
    return statistic;
}

/* Its label; or else what its events are called, with its number if that is not its alone. */
static const char *name_of(struct wly_link_tallies *tallies, uint64_t number, uint32_t input,
                           const struct whylate_event *event)
{
    const char *label = wly_link_name(&tallies->labels, tallies->reader, number);
    const int length = (int)(strrchr(event->name, '.') - event->name);
    char *name = label ? wly_copy_text(label) : wly_format_text("%.*s", length, event->name);
    while (strcmp(name, "port") == 0 || wly_names_find(&tallies->names, name) != WLY_NO_NAME) {
        char *longer =
            wly_format_text(input ? "%s#%" PRIu64 ".%u" : "%s#%" PRIu64, name, number, input);
        free(name);
        name = longer;
    }
    const uint32_t kept = wly_names_add(&tallies->names, name);
    free(name);
    return tallies->names.texts.items[kept];
}

static struct link *add_link(struct wly_link_tallies *tallies, uint64_t number, uint32_t input,
                             const struct whylate_event *event)
{
    struct link *link = wly_allocate(1, sizeof *link);
    link->number = number;
    link->name = name_of(tallies, number, input, event);
    link->transfers = add(tallies, link, "transfers", WLY_COUNT, "Count", "Taken by the receiver");
    link->throughput = add(tallies, link, "throughput", WLY_RATE, "(Count/Cycle)",
                           "Transfers in a cycle of the receiver");
    link->throughput->numerator = link->transfers;
    link->occupancy = add(tallies, link, "occupancy", WLY_AVERAGE, "Count",
                          "Transactions in the link, on average over time");
    link->stall_cycles = add(tallies, link, "stallCycles", WLY_SUM, "Cycle",
                             "Cycles in which the receiver left its head waiting");
    if (wly_link_step_of(event) != WLY_LINK_VALID) {
        link->refused_cycles = add(tallies, link, "refusedCycles", WLY_SUM, "Cycle",
                                   "Cycles in which it kept a transaction of the sender waiting");
    }
    wly_map_put(&tallies->links, number, input, (uintptr_t)link);
    return link;
}

/* Several transactions may wait at once, and a cycle counts once. Stretches come nearly in order.
 */
static void count_refusal(struct link *link, struct stretch stretch)
{
    if (!link->refused_cycles || stretch.since >= stretch.until) {
        return;
    }
    if (link->refusals.count == KEPT_STRETCHES) {
        link->refusals.count /= 2;
        memcpy(link->refusals.items, link->refusals.items + link->refusals.count,
               link->refusals.count * sizeof stretch);
    }
    WLY_RESERVE(&link->refusals, link->refusals.count + 1);
    struct stretch *kept = link->refusals.items;
    __int128 *cycles = &link->refused_cycles->total.whole_sum;
    size_t later = link->refusals.count;
    while (later > 0 && kept[later - 1].since > stretch.until) {
        later--;
    }
    size_t at = later;
    for (; at > 0 && kept[at - 1].until >= stretch.since; at--) {
        *cycles -= kept[at - 1].until - kept[at - 1].since;
        stretch = (struct stretch){WLY_MIN(kept[at - 1].since, stretch.since),
                                   WLY_MAX(kept[at - 1].until, stretch.until)};
    }
    memmove(kept + at + 1, kept + later, (link->refusals.count - later) * sizeof stretch);
    link->refusals.count = link->refusals.count + at + 1 - later;
    kept[at] = stretch;
    *cycles += stretch.until - stretch.since;
}

static void count_wait(const struct wly_link_tallies *tallies, struct wly_link_meaning meaning,
                       const struct whylate_record *record, uint32_t input)
{
    const uint64_t *values = record->values;
    const uint64_t until = WLY_MIN(values[WLY_WAIT_UNTIL], record->ticks);
    const uint64_t since = WLY_MIN(values[WLY_WAIT_SINCE], until);
    struct link *link = wly_map_get_pointer(&tallies->links, values[WLY_WAIT_LINK], input);
    if (link && !meaning.is_in_flight && values[WLY_WAIT_ON] != link->number) {
        link->stall_cycles->total.whole_sum += until - since;
    }
    link = wly_map_get_pointer(&tallies->links, values[WLY_WAIT_ON], input);
    if (link && meaning.is_backpressure &&
        (record->id || values[WLY_WAIT_LINK] != WLY_NO_LINK || values[WLY_WAIT_OPEN])) {
        count_refusal(link, (struct stretch){since, until});
    } else if (link && meaning.is_queued && values[WLY_WAIT_LINK] == WLY_NO_LINK &&
               link->sender == record->stream + 1 && link->receiver != link->sender) {
        /* In the queue of a sender that asks for room first. It was next from the last write on. */
        count_refusal(link, (struct stretch){WLY_MAX(since, link->written_until), until});
    }
    link = wly_map_get_pointer(&tallies->refused, record->id, record->stream);
    if (link) {
        link->refused_since = WLY_MAX(link->refused_since, until);
    }
}

/* A FIFO's refusal has no wait of its own if nothing but the write follows it. */
static void follow_refusal(struct wly_link_tallies *tallies, struct link *link,
                           struct wly_link_meaning meaning, const struct whylate_record *record)
{
    if (meaning.step == WLY_LINK_REFUSED && !link->has_refused) {
        link->has_refused = true;
        link->refused_id = record->id;
        link->refused_since = record->ticks;
        wly_map_put(&tallies->refused, record->id, record->stream, (uintptr_t)link);
    } else if (meaning.step == WLY_LINK_ENTERED) {
        if (link->has_refused && meaning.is_backpressure && link->refused_id == record->id) {
            count_refusal(link, (struct stretch){WLY_MAX(link->refused_since, link->written_until),
                                                 record->ticks});
        }
        if (link->has_refused) {
            wly_map_remove(&tallies->refused, link->refused_id, record->stream);
        }
        link->has_refused = false;
        link->written_until = record->ticks + 1;
        link->sender = record->stream + 1;
    }
}

void wly_link_tallies_count(struct wly_link_tallies *tallies, struct wly_link_meaning meaning,
                            const struct whylate_record *record)
{
    const struct whylate_stream_info *stream =
        whylate_reader_stream(tallies->reader, record->stream);
    if (!stream->clock) {
        return;
    }
    if (meaning.is_wait) {
        count_wait(tallies, meaning, record, stream->input);
        return;
    }
    struct link *link = wly_map_get_pointer(&tallies->links, record->values[0], stream->input);
    link = link ? link
                : add_link(tallies, record->values[0], stream->input,
                           whylate_reader_event(tallies->reader, record->event));
    follow_refusal(tallies, link, meaning, record);
    struct wly_tally *occupancy = &link->occupancy->total;
    const long double now_ns = record->time_ns + wly_rest_ns(tallies->reader, record);
    if (meaning.step == WLY_LINK_ENTERED || meaning.step == WLY_LINK_VALID) {
        wly_tally_set_level(occupancy, occupancy->level + 1, now_ns);
    } else if (meaning.step == WLY_LINK_LEFT || meaning.step == WLY_LINK_WITHDRAWN) {
        wly_tally_set_level(occupancy, WLY_MAX(occupancy->level - 1, 0), now_ns);
    }
    if (meaning.step == WLY_LINK_LEFT) {
        const long double cycle_ns = 1e9L * stream->clock->period_num / stream->clock->period_den;
        link->receiver = record->stream + 1;
        link->transfers->total.count++;
        link->throughput->cycle_ns = cycle_ns;
        occupancy->area += link->refused_cycles ? 0 : cycle_ns; /* valid is set in that cycle too */
    }
}

void wly_link_tallies_free(struct wly_link_tallies *tallies)
{
    for (size_t i = 0; i < tallies->links.capacity; i++) {
        struct link *link = (struct link *)(uintptr_t)tallies->links.slots[i].value;
        if (link) {
            free(link->refusals.items);
            free(link);
        }
    }
    wly_map_free(&tallies->links);
    wly_map_free(&tallies->refused);
    wly_link_names_free(&tallies->labels);
    wly_names_free(&tallies->names);
}
