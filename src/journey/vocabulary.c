#include "journey/vocabulary.h"

#include "base/waits.h"
#include "format/sockets.h"
#include "journey/doubt.h"
#include "journey/shape.h"

void wly_vocabulary_init(struct wly_vocabulary *vocabulary, const struct whylate_reader *reader)
{
    /* In the order of enum whylate_cause. A model may declare these too. */
    static const char *const causes[] = {"running", "preempted", "blocked",  "unknown", "queued",
                                         "retry",   "throttled", "awaiting", "stolen",  "recorder"};
    *vocabulary = (struct wly_vocabulary){.reader = reader};
    for (size_t i = 0; i < WLY_COUNT_OF(causes); i++) {
        wly_names_add(&vocabulary->causes, causes[i]);
    }
    wly_vocabulary_update(vocabulary);
}

void wly_vocabulary_free(struct wly_vocabulary *vocabulary)
{
    free(vocabulary->terms.items);
    free(vocabulary->stages.items);
    wly_names_free(&vocabulary->stage_names);
    wly_names_free(&vocabulary->spaces);
    wly_names_free(&vocabulary->causes);
}

uint32_t wly_vocabulary_stage(struct wly_vocabulary *vocabulary, const char *name)
{
    uint32_t number = wly_names_add(&vocabulary->stage_names, name);
    struct wly_stage *stage = WLY_AT(&vocabulary->stages, number);
    stage->name = stage->name ? stage->name : name;
    return number;
}

static uint32_t add_stage(struct wly_vocabulary *vocabulary, const struct whylate_event *event)
{
    uint32_t number = wly_vocabulary_stage(vocabulary, event->name);
    vocabulary->stages.items[number].places |= 1U << event->place;
    return number;
}

static void know_socket_stage(struct wly_vocabulary *vocabulary, struct wly_term *term)
{
    const struct whylate_event *event = term->event;
    bool is_first = event->place == WHYLATE_PLACE_FIRST;
    term->is_arrival = wly_is_socket_arrival(event);
    term->is_on_host_clock = true;
    term->doubts =
        (whylate_event_find_field(event, WLY_SOCKET_PIPELINED) >= 0 ? WLY_DOUBT(PIPELINED) : 0) |
        (whylate_event_find_field(event, WLY_SOCKET_PUSHED) >= 0 ? WLY_DOUBT(PUSHED) : 0) |
        (whylate_event_find_field(event, WLY_SOCKET_SEVERAL) >= 0 ? WLY_DOUBT(FRAMING_UNKNOWN)
                                                                  : 0) |
        (is_first && !term->is_arrival ? WLY_DOUBT(ARRIVAL_UNKNOWN) : 0);
    if (event->place == WHYLATE_PLACE_MIDDLE) {
        vocabulary->stages.items[term->stage].traits =
            WLY_TRAIT_KNOWN | WLY_TRAIT_LOOPS | WLY_TRAIT_SPREADS |
            (strcmp(event->name, WLY_SOCKET_REPLY) == 0 ? WLY_TRAIT_ENDS : 0);
    }
}

static struct wly_term term_of(struct wly_vocabulary *vocabulary, const struct whylate_event *event)
{
    struct wly_term term = {
        .event = event,
        .name = event->name,
        .field_count = event->field_count,
        .kind = event->kind,
        .place = event->place,
        .stage = event->kind == WHYLATE_KIND_STAGE ? add_stage(vocabulary, event) : WLY_NO_STAGE,
        .space = wly_names_add(&vocabulary->spaces, event->space),
        .child_space = wly_names_add(&vocabulary->spaces, event->child_space),
        .cause = WLY_NO_CAUSE,
        .behind_field = whylate_event_find_field(event, "behind"),
        .has_child_generation = whylate_event_find_field(event, "child_generation") == 1,
    };
    enum wly_wait_cause cause;
    enum wly_wait_detail detail;
    term.is_wait = wly_is_wait(event, &cause, &detail);
    if (*event->cause || event->kind == WHYLATE_KIND_CAUSE) {
        term.cause = wly_names_add(&vocabulary->causes, *event->cause ? event->cause : event->name);
    }
    for (uint32_t i = 0; i < event->field_count; i++) {
        term.has_text |= event->fields[i].type == WHYLATE_TYPE_TEXT;
    }
    if (event->kind == WHYLATE_KIND_STAGE && wly_is_socket_event(event)) {
        know_socket_stage(vocabulary, &term);
    } else if (wly_is_socket_event(event) && strcmp(event->name, WLY_SOCKET_MAYBE_ABANDONED) == 0) {
        term.doubts = WLY_DOUBT(MAYBE_ABANDONED);
    }
    vocabulary->has_links |=
        event->kind == WHYLATE_KIND_LINK || event->kind == WHYLATE_KIND_RANGE_CARRIED;
    vocabulary->has_discards |= event->kind == WHYLATE_KIND_DISCARD;
    vocabulary->has_ranges |= event->kind == WHYLATE_KIND_RANGE_HELD;
    return term;
}

void wly_vocabulary_update(struct wly_vocabulary *vocabulary)
{
    while (vocabulary->terms.count < whylate_reader_event_count(vocabulary->reader)) {
        struct wly_term term =
            term_of(vocabulary,
                    whylate_reader_event(vocabulary->reader, (uint32_t)vocabulary->terms.count));
        *WLY_APPEND(&vocabulary->terms) = term;
    }
}

uint32_t wly_vocabulary_find_stage(const struct wly_vocabulary *vocabulary, const char *name)
{
    uint32_t found = wly_names_find(&vocabulary->stage_names, name);
    if (found != WLY_NO_NAME) {
        return found;
    }
    size_t length = strlen(name);
    size_t matches = 0;
    for (uint32_t stage = 0; stage < vocabulary->stages.count; stage++) {
        if (length && strncasecmp(vocabulary->stages.items[stage].name, name, length) == 0) {
            if (!vocabulary->stages.items[stage].name[length]) {
                return stage;
            }
            found = stage;
            matches++;
        }
    }
    return matches == 1 ? found : WLY_NO_STAGE;
}
