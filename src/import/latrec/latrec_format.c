/* latrec: directories of .latrec rings, and captures that were recorded through <libe3/latrec.h>.
 * The other files here do the work; this one paces it and words what the user should know. */
#include <inttypes.h>

#include "import/latrec/join.h"

#define BATCH_RECORDS 4096

/* How long the join waits for a stamp that is due, such as the SEND_DONE of a PDU that has arrived,
 * and how far back it dates a link. Both end sooner where records are dense, to bound memory. */
#define PATIENCE_NS UINT64_C(1000000000)
#define LIVE_PATIENCE_NS UINT64_C(100000000)
#define STUCK_SEND_PATIENCE 20 /* times as long, while a sender is inside its send call */
#define PATIENCE_BATCHES 64U

struct latrec_source {
    struct wly_source *source;
    struct wly_latrec_input *input; /* NULL if an earlier source has taken this path */
    struct wly_latrec_join join;
    bool has_begun, knows_processes;
    bool is_sampled;
    uint64_t records;
    uint64_t batch_start_ns[2 * PATIENCE_BATCHES]; /* of the latest batches' worth of records */
    struct wly_latrec_record batch[BATCH_RECORDS];
};

static enum wly_match recognise(const struct wly_glimpse *glimpse)
{
    return wly_latrec_has_files(glimpse->path) ? WLY_REFINES : WLY_NO_MATCH;
}

static int sufficient_log2(uint64_t records)
{
    const int smallest_accepted = 12;
    return WLY_MAX(smallest_accepted, 64 - __builtin_clzll((records - 1) | 1));
}

static void warn_of_loss(struct wly_source *source, const struct wly_latrec_ring *ring)
{
    const struct wly_latrec_file *file = &ring->file;
    if (wly_latrec_is_cut_short(file)) {
        wly_source_warn(source,
                        "%s is cut short: %s of its %s slots are there, and were read. Copy it "
                        "again if you can",
                        ring->file_name, wly_count(file->slot_count).text,
                        wly_count(file->header.entries).text);
    }
    if (file->loss_unknown && (file->wrapped || !wly_latrec_is_cut_short(file))) {
        wly_source_warn(source,
                        "%s %s, and its writer did not flush it at the end, so the number of lost "
                        "records cannot be known. Raise LATREC_ENTRIES_LOG2",
                        ring->file_name,
                        file->wrapped ? "wrapped" : "is full and may have wrapped");
    } else if (file->loss_unknown) {
        wly_source_warn(source,
                        "%s has no final count, so the number of lost records cannot be known",
                        ring->file_name);
    }
    if (file->wrapped && !file->loss_unknown) {
        wly_source_warn(source, "%s wrapped; LATREC_ENTRIES_LOG2=%d would have kept all %s records",
                        ring->file_name, sufficient_log2(file->valid + file->lost),
                        wly_count(file->valid + file->lost).text);
    }
    if (file->first_may_be_torn) {
        wly_source_warn(source,
                        "%s: its oldest record seems half overwritten, and is left out of journeys",
                        ring->file_name);
    }
}

/* Each layer has its own counter, so choosing ids keeps unrelated parts of unrelated journeys. */
static void note_sampling(struct latrec_source *state, const struct whylate_property *property)
{
    const char *everything = "entities all; one id in 1";
    const char *found = strstr(property->value, everything);
    if (strncmp(property->key, "switched.", strlen("switched.")) == 0 &&
        (!found || found[strlen(everything)] != '\0')) {
        state->is_sampled = true;
        wly_source_warn(state->source,
                        "only some ids were recorded, which breaks latrec's joins, so all journeys "
                        "are flagged ambiguous; record without --one-in and --entities");
    }
}

static void copy_what_captures_say(struct latrec_source *state)
{
    for (size_t i = 0; i < state->input->captures.count; i++) {
        const struct whylate_reader *capture = state->input->captures.items[i];
        const struct whylate_property *property;
        for (size_t at = 0; (property = whylate_reader_property_at(capture, at)); at++) {
            wly_source_set(state->source, property->key, "%s", property->value);
            note_sampling(state, property);
        }
        /* Its warnings begin with its path, which wly_source_warn() adds again. */
        size_t path_bytes = strlen(whylate_reader_path(capture));
        const char *warning;
        for (size_t at = 0; (warning = whylate_reader_warning(capture, at)); at++) {
            bool has_path = strncmp(warning, whylate_reader_path(capture), path_bytes) == 0 &&
                            strncmp(warning + path_bytes, ": ", 2) == 0;
            wly_source_warn(state->source, "%s", has_path ? warning + path_bytes + 2 : warning);
        }
    }
}

/* The first of several latrec inputs reads them all, since a journey can cross from one to another.
 */
static void *open_source(struct wly_source *source, struct whylate_error *error)
{
    const struct whylate_reader *reader = wly_source_reader(source);
    struct latrec_source *state = wly_allocate(1, sizeof *state);
    state->source = source;
    for (size_t i = 0; i < wly_source_input(source); i++) {
        const char *path = wly_reader_path_at(reader, i);
        if (wly_latrec_has_files(path) || wly_latrec_is_capture(path)) {
            return state;
        }
    }
    state->input = wly_latrec_open(reader, error);
    if (!state->input) {
        free(state);
        return NULL;
    }
    for (size_t i = 0; i < state->input->refusals.count; i++) {
        wly_source_warn(source, "skipped %s", state->input->refusals.items[i]);
    }
    for (size_t i = 0; i < state->input->rings.count; i++) {
        warn_of_loss(source, state->input->rings.items[i]);
    }
    copy_what_captures_say(state);
    return state;
}

static void pass_on(void *context, uint32_t ring, const struct whylate_record *record)
{
    struct latrec_source *state = context;
    wly_latrec_push_other(&state->join.pusher, ring, record);
}

static int begin(struct latrec_source *state, struct whylate_error *error)
{
    if (!state->knows_processes) {
        wly_latrec_infer_processes(state->input);
        state->knows_processes = true;
    }
    wly_latrec_join_init(&state->join, state->source, state->input);
    state->has_begun = true;
    state->records = 0;
    memset(state->batch_start_ns, 0, sizeof state->batch_start_ns);
    struct wly_latrec_pass pass = {.on_other = pass_on, .context = state};
    return wly_latrec_begin_pass(state->input, &pass, error);
}

static uint64_t before(uint64_t time_ns, uint64_t span_ns)
{
    return time_ns - WLY_MIN(time_ns, span_ns);
}

static void settle(struct latrec_source *state)
{
    const struct whylate_read_options *options = wly_source_options(state->source);
    uint64_t patience_ns = options->follow ? LIVE_PATIENCE_NS : PATIENCE_NS;
    uint64_t now_ns = state->input->frontier_ns;
    size_t kept = WLY_COUNT_OF(state->batch_start_ns);
    uint64_t batch = state->records / BATCH_RECORDS;
    state->batch_start_ns[batch % kept] = now_ns;

    uint64_t until_ns =
        WLY_MIN(before(now_ns, patience_ns), wly_latrec_join_sending_since(&state->join));
    until_ns = WLY_MAX(until_ns, before(now_ns, STUCK_SEND_PATIENCE * patience_ns));
    until_ns = WLY_MAX(until_ns, state->batch_start_ns[(batch + PATIENCE_BATCHES) % kept]);
    uint64_t waiting_ns = wly_latrec_join_settle(&state->join, until_ns);

    uint64_t promise_ns = before(WLY_MIN(waiting_ns, now_ns), patience_ns);
    promise_ns = WLY_MAX(promise_ns, state->batch_start_ns[(batch + 1) % kept]);
    wly_latrec_promise(&state->join.pusher, promise_ns);
}

static void report_doubts(struct latrec_source *state)
{
    struct wly_source *source = state->source;
    const struct wly_latrec_join *join = &state->join;
    struct wly_latrec_wire_counts wire = wly_latrec_wire_counts(join->wire);
    wly_source_set(source, "receptions_joined", "%" PRIu64, wire.joined);
    wly_source_set(source, "receptions_ambiguous", "%" PRIu64, wire.ambiguous);
    wly_source_set(source, "receptions_unjoined", "%" PRIu64, wire.unjoined);
    wly_source_set(source, "clamped_stamps", "%" PRIu64, join->clamped);
    if (join->clamped > 0) {
        wly_source_warn(source,
                        "the controller clamped %s stamps to keep its ring ascending; their slots "
                        "took longer than they show, and are flagged",
                        wly_count(join->clamped).text);
    }
    if (wire.unjoined > 0) {
        wly_source_warn(source,
                        "%s received PDUs match no SEND_DONE, and begin journeys of their own; if "
                        "their sender's rings are elsewhere, give that directory too",
                        wly_count(wire.unjoined).text);
    }
    if (join->stale_origins > 0) {
        wly_source_warn(source,
                        "%s PDUs name as their origin a message that their thread had finished, "
                        "and are not joined to it; call latrec_ctx_set() before each emit",
                        wly_count(join->stale_origins).text);
    }
    if (join->unknown_stages > 0) {
        wly_source_warn(source,
                        "%s records have stages outside the operation-named catalog, and are left "
                        "out of journeys; rings of the older catalog cannot be joined",
                        wly_count(join->unknown_stages).text);
    }
    for (size_t i = 0; i < state->input->rings.count; i++) {
        const struct wly_latrec_ring *ring = state->input->rings.items[i];
        if (ring->process_is_doubtful) {
            wly_source_warn(source,
                            "it is not sure which process wrote %s; journeys that depend on it are "
                            "flagged ambiguous",
                            ring->file_name);
        }
    }
}

static int read_source(void *opened, struct whylate_error *error)
{
    struct latrec_source *state = opened;
    if (!state->input) {
        return 0;
    }
    if (!state->has_begun && begin(state, error) != 0) {
        return -1;
    }
    size_t count;
    int result = wly_latrec_read(state->input, state->batch, BATCH_RECORDS, &count, error);
    if (result < 0) {
        return -1;
    }
    wly_latrec_declare_streams(&state->join.pusher);
    for (size_t i = 0; i < count; i++) {
        state->batch[i].flags |= state->is_sampled ? WHYLATE_RECORD_AMBIGUOUS : 0;
        wly_latrec_join_stamp(&state->join, &state->batch[i]);
    }
    state->records += count;
    if (result == 0) {
        wly_latrec_join_settle(&state->join, UINT64_MAX);
        report_doubts(state);
        copy_what_captures_say(state);
        return 0;
    }
    settle(state);
    double progress = wly_latrec_progress(state->input);
    wly_source_progress(state->source, (uint64_t)(WLY_MAX(progress, 0) * UINT16_MAX),
                        progress < 0 ? 0 : UINT16_MAX);
    return 1;
}

static int rewind_source(void *opened, struct whylate_error *error)
{
    struct latrec_source *state = opened;
    (void)error;
    if (state->has_begun) {
        wly_latrec_join_free(&state->join);
    }
    state->has_begun = false;
    return 0;
}

static void close_source(void *opened)
{
    struct latrec_source *state = opened;
    rewind_source(state, NULL);
    wly_latrec_close(state->input);
    free(state);
}

const struct wly_format wly_format_latrec = {
    .name = "latrec",
    .description = "rings of libe3's stage recorder, or a capture made through its header",
    .takes_captures_with = WHYLATE_LATREC_PROPERTY,
    .recognise = recognise,
    .open = open_source,
    .read = read_source,
    .rewind = rewind_source,
    .close = close_source,
};
