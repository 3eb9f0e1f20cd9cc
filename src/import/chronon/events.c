#include "import/chronon/events.h"

#include <inttypes.h>

#include "base/waits.h"

/* The names are numbered in this order, and the model's own follow. */
enum name {
    WRITE,
    VISIBLE,
    READ,
    OUTPUT,
    CONSUME,
    FULL,
    EMPTY,
    FIFO_NAME_COUNT
};

static const char *const fifo_names[FIFO_NAME_COUNT] = {"fifo.write",  "fifo.visible", "fifo.read",
                                                        "fifo.output", "fifo.consume", "fifo.full",
                                                        "fifo.empty"};

enum meaning {
    NOTE,
    NO_CAUSE,
    IN_FLIGHT,
    SYNCHRONIZER,
    QUEUED,
    BACKPRESSURE
};

static struct wly_chronon_fifo *find_fifo(struct wly_chronon_events *events, uint64_t id)
{
    uint64_t found = wly_map_get(&events->fifo_by_id, id, 0);
    if (!found) {
        *WLY_APPEND(&events->fifos) = (struct wly_chronon_fifo){0};
        found = events->fifos.count;
        wly_map_put(&events->fifo_by_id, id, 0, found);
    }
    return &events->fifos.items[found - 1];
}

/* The earliest read is one edge after `visible`, and the earliest consume one after `output`. */
static enum meaning explain_wait(struct wly_chronon_events *events,
                                 const struct wly_chronon_row *row, uint32_t name, uint64_t *behind)
{
    uint64_t earliest = wly_map_get(&events->waiting_since, row->transaction, row->fifo);
    wly_map_remove(&events->waiting_since, row->transaction, row->fifo);
    enum meaning meaning = !earliest ? NO_CAUSE : row->cycle <= earliest ? IN_FLIGHT : BACKPRESSURE;
    if (name == READ) {
        struct wly_chronon_fifo *fifo = find_fifo(events, row->fifo);
        if (meaning == BACKPRESSURE && fifo->read_cycle >= earliest) {
            meaning = QUEUED;
            *behind = fifo->read_transaction;
        }
        *fifo = (struct wly_chronon_fifo){row->cycle, row->transaction};
    }
    return meaning;
}

static enum meaning find_meaning(struct wly_chronon_events *events,
                                 const struct wly_chronon_row *row, uint32_t name, uint64_t *behind)
{
    if (!row->transaction || name == FULL || name == EMPTY) {
        return NOTE;
    }
    if (name == VISIBLE || name == OUTPUT) {
        wly_map_put(&events->waiting_since, row->transaction, row->fifo, row->cycle + 1);
        return name == VISIBLE ? SYNCHRONIZER : IN_FLIGHT;
    }
    /* The logs do not show a refused write, so what came before a write is not known. */
    return name == READ || name == CONSUME ? explain_wait(events, row, name, behind) : NO_CAUSE;
}

static uint32_t declare(const struct wly_chronon_events *events, const struct wly_chronon_row *row,
                        bool is_numbered, enum meaning meaning)
{
    static const char *const causes[] = {[IN_FLIGHT] = "in_flight",
                                         [SYNCHRONIZER] = "synchronizer",
                                         [QUEUED] = "queued",
                                         [BACKPRESSURE] = "backpressure"};
    static const struct whylate_field fields[] = {
        {.name = "fifo_id", .type = WHYLATE_TYPE_U64},
        {.name = "value", .type = WHYLATE_TYPE_U64},
        {.name = "behind", .type = WHYLATE_TYPE_U64, .description = "the transaction ahead of it"},
    };
    char *name = is_numbered
                     ? wly_format_text("fifo%" PRIu64 "%s", row->fifo, strchr(row->event, '.'))
                     : wly_copy_text(row->event);
    struct whylate_event event = {
        .name = name,
        .kind = meaning == NOTE ? WHYLATE_KIND_NOTE : WHYLATE_KIND_STAGE,
        .fields = fields,
        .field_count = meaning == QUEUED ? 3 : 2,
        .cause = causes[meaning],
        .phase = (uint32_t)row->phase,
    };
    /* In our own simulator's logs, these rows say what filled the time before them. */
    for (enum wly_wait_cause cause = 0; cause < WLY_WAIT_CAUSE_COUNT && meaning != NOTE; cause++) {
        if (strncmp(name, "wait.", strlen("wait.")) == 0 &&
            strcmp(name + strlen("wait."), wly_wait_cause_name(cause)) == 0) {
            event.kind = WHYLATE_KIND_CAUSE;
            event.cause = wly_wait_cause_name(cause);
        }
    }
    uint32_t number = wly_source_event(events->source, &event);
    free(name);
    return number;
}

void wly_chronon_push_row(struct wly_chronon_events *events, const struct wly_chronon_row *row,
                          struct whylate_record record)
{
    for (size_t i = events->names.texts.count; i < FIFO_NAME_COUNT; i++) {
        wly_names_add(&events->names, fifo_names[i]);
    }
    uint64_t values[] = {row->fifo, row->value, 0};
    uint32_t name = wly_names_add(&events->names, row->event);
    enum meaning meaning = find_meaning(events, row, name, &values[2]);
    bool is_numbered = events->has_several_fifos && name < FIFO_NAME_COUNT;
    uint64_t key = (uint64_t)name << 8 | meaning << 1 | row->phase;
    uint64_t fifo = is_numbered ? row->fifo : 0;
    uint64_t event = wly_map_get(&events->event_by_meaning, key, fifo);
    if (!event) {
        event = declare(events, row, is_numbered, meaning) + 1;
        wly_map_put(&events->event_by_meaning, key, fifo, event);
    }
    record.event = (uint32_t)event - 1;
    record.id = row->transaction;
    record.values = values;
    wly_source_push(events->source, &record);
}

void wly_chronon_events_clear(struct wly_chronon_events *events)
{
    wly_names_free(&events->names);
    wly_map_free(&events->event_by_meaning);
    wly_map_free(&events->waiting_since);
    wly_map_free(&events->fifo_by_id);
    free(events->fifos.items);
    *events = (struct wly_chronon_events){.source = events->source,
                                          .has_several_fifos = events->has_several_fifos};
}
