/* Scanning the heads of chunks. */
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/units.h"
#include "format/calls.h"
#include "format/definition.h"
#include "format/pauses.h"
#include "stream/builtin.h"
#include "stream/capture/capture.h"

struct wly_part *wly_capture_add_part(struct wly_capture *capture)
{
    struct wly_part *part = wly_allocate(1, sizeof *part);
    *WLY_APPEND(&capture->parts) = part;
    part->number = (uint32_t)capture->parts.count;
    part->stored = part->drained = (struct wly_chunk_file){.part = part, .file = -1};
    part->sink_lock = -1;
    part->joined_ns = wly_now_ns();
    return part;
}

static void take_definition(struct wly_capture *capture, struct wly_meaning *meaning,
                            const struct wly_definition *definition)
{
    if (definition->type == WLY_DEFINES_PROPERTY) {
        wly_source_set(capture->source, definition->key, "%s", definition->value);
        if (strcmp(definition->key, WHYLATE_PROPERTY_WARNING) == 0) {
            wly_source_warn(capture->source, "%s", definition->value);
        } else if (strcmp(definition->key, WHYLATE_PROPERTY_OMISSION) == 0) {
            wly_source_omit(capture->source, definition->value);
        }
    } else if (definition->type == WLY_DEFINES_CLOCK) {
        meaning->is_clock = true;
        meaning->clock = definition->clock;
        meaning->clock.name = wly_source_keep_text(capture->source, definition->clock.name);
    } else if (!meaning->event && definition->event.kind != WHYLATE_KIND_LOSS) {
        meaning->event = wly_source_event(capture->source, &definition->event);
        meaning->field_count = definition->event.field_count;
        for (uint32_t i = 0; i < meaning->field_count; i++) {
            meaning->text_fields |=
                (uint32_t)(definition->event.fields[i].type == WHYLATE_TYPE_TEXT) << i;
        }
    }
}

static void take_builtin(struct wly_capture *capture, struct wly_meaning *meaning,
                         const struct whylate_event *event)
{
    take_definition(capture, meaning,
                    &(struct wly_definition){.type = WLY_DEFINES_EVENT, .event = *event});
}

static bool take_definitions(struct wly_capture *capture, struct wly_part *part,
                             const uint8_t *body, size_t bytes)
{
    uint32_t number_and_length[2];
    while (bytes >= sizeof number_and_length) {
        memcpy(number_and_length, body, sizeof number_and_length);
        uint32_t number = number_and_length[0];
        size_t length = number_and_length[1];
        body += sizeof number_and_length;
        bytes -= sizeof number_and_length;
        struct wly_definition definition;
        struct whylate_field fields[WHYLATE_MAX_FIELDS];
        if (number >= WLY_MAX_DEFINITIONS || length > bytes ||
            !wly_definition_decode(body, length, &definition, fields)) {
            return false;
        }
        if (definition.type == WLY_DEFINES_PROPERTY &&
            strcmp(definition.key, WLY_DETACHED_PROPERTY) == 0) {
            wly_parse_u64(definition.value, &part->detached_ns);
        } else {
            take_definition(capture, WLY_AT(&part->meanings, number), &definition);
        }
        body += length;
        bytes -= length;
    }
    return bytes == 0;
}

static uint32_t make_stream(struct wly_capture *capture, const struct wly_part *part,
                            struct whylate_stream_info info)
{
    static const char *const clock_names[] = {"monotonic", "tsc", "cntvct"};
    info.process = part->process.name;
    info.host = part->process.host;
    info.pid = part->process.pid;
    if (!info.clock && part->process.clock < WLY_COUNT_OF(clock_names)) {
        info.clock_name = clock_names[part->process.clock];
    }
    return wly_source_stream(capture->source, capture->streams_made++, &info);
}

static void add_gap(struct wly_capture *capture, const struct wly_ring_scan *ring, uint64_t count,
                    uint64_t until_ns)
{
    uint64_t since_ns = ring->has_records ? ring->latest_ns : ring->begin_ns;
    *WLY_APPEND(&capture->entries) = (struct wly_entry){
        .due_ns = WLY_MIN(since_ns, until_ns),
        .ticks = ring->latest_ticks,
        .ordinal = ring->next_ordinal - ring->tenant_first_ordinal,
        .count = count,
        .latest_ns = ring->has_records ? WLY_MAX(since_ns, until_ns) : until_ns,
        .stream = ring->stream,
        .has_no_start = !ring->has_records && since_ns > until_ns,
    };
}

/* Loss that belongs to no stream that the capture can name. */
static void add_nameless_gap(struct wly_capture *capture, const struct wly_part *part,
                             struct whylate_stream_info info, uint64_t count, uint64_t since_ns,
                             uint64_t until_ns)
{
    struct wly_ring_scan nameless = {.stream = make_stream(capture, part, info),
                                     .begin_ns = since_ns};
    add_gap(capture, &nameless, count, until_ns);
}

/* Ordinals run on across a ring's tenants, so the next one's first shows what the last one lost. */
static void begin_tenant(struct wly_capture *capture, struct wly_part *part,
                         struct wly_ring_scan *ring, const struct wly_chunk *chunk)
{
    const struct wly_records_head *head = &chunk->head.records;
    const struct whylate_exact_clock *clock =
        head->clock ? &part->meanings.items[head->clock - 1].clock : NULL;
    struct whylate_stream_info info = {.ring_bytes = head->ring_bytes,
                                       .sufficient_ring_bytes = head->sufficient_ring_bytes};
    if (head->tenant_first_ordinal > ring->next_ordinal && ring->skips_seen == part->skips) {
        uint64_t count = head->tenant_first_ordinal - ring->next_ordinal;
        uint64_t until_ns = clock ? UINT64_MAX : head->begin_ns;
        if (ring->tenant && head->tenant == ring->tenant + 1) {
            add_gap(capture, ring, count, until_ns);
            wly_source_stream_info(capture->source, ring->stream)->sufficient_ring_bytes =
                head->sufficient_ring_bytes;
        } else {
            info.role = "(ended threads)";
            add_nameless_gap(capture, part, info, count,
                             ring->tenant ? WLY_MAX(ring->latest_ns, ring->begin_ns) : UINT64_MAX,
                             until_ns);
        }
    }
    info.role = (const char *)(head + 1);
    info.clock = clock;
    info.tid = head->tid;
    info.is_thread = head->tid != 0;
    info.is_kernel = head->flags & WLY_RECORDS_KERNEL;
    if (head->flags & WLY_RECORDS_EVIDENCE) {
        for (size_t sort = 0; sort < WLY_EVIDENCE_SORTS; sort++) {
            take_builtin(capture, &capture->evidence_meanings[sort], &wly_evidence_events[sort]);
        }
    } else if (info.is_kernel) {
        take_builtin(capture, &capture->switch_meaning, &wly_switch_event);
    }
    *ring = (struct wly_ring_scan){
        .tenant = head->tenant,
        .stream = make_stream(capture, part, info),
        .tenant_first_ordinal = head->tenant_first_ordinal,
        .next_ordinal = head->tenant_first_ordinal,
        .begin_ns = clock ? 0 : head->begin_ns,
        .skips_seen = ring->skips_seen,
    };
    *WLY_APPEND(&part->streams) = ring->stream;
}

static bool is_sound(const struct wly_part *part, const struct wly_records_head *head)
{
    bool has_clock = !head->clock || (head->clock <= part->meanings.count &&
                                      part->meanings.items[head->clock - 1].is_clock);
    return has_clock && head->tenant && head->ring < WLY_MAX_RINGS &&
           head->count <= WLY_MAX_CHUNK_RECORDS &&
           head->first_ordinal >= head->tenant_first_ordinal && head->first_ordinal <= INT64_MAX;
}

static struct wly_ring_scan *ring_of(struct wly_part *part, const struct wly_records_head *head)
{
    if (head->flags & WLY_RECORDS_EVIDENCE) {
        return head->ring == WLY_PAUSES_RING ? &part->pauses : &part->evidence;
    }
    return head->flags & WLY_RECORDS_KERNEL ? &part->kernel : WLY_AT(&part->rings, head->ring);
}

/* A rescue stores again what a collector had stored, so ordinals that are known are passed over. */
static void take_records(struct wly_capture *capture, struct wly_chunk_file *file,
                         const struct wly_chunk *chunk)
{
    const struct wly_records_head *head = &chunk->head.records;
    struct wly_part *part = file->part;
    struct wly_ring_scan *ring = ring_of(part, head);
    if (head->tenant > ring->tenant) {
        begin_tenant(capture, part, ring, chunk);
    }
    if (head->tenant < ring->tenant || capture->source->catalog->problem) {
        return;
    }
    struct wly_stream *stream = capture->source->catalog->streams.items[ring->stream];
    uint64_t earliest_ns =
        stream->clock ? wly_edge_ns(&stream->clock->scale, head->least_time) : head->least_time;
    uint64_t latest_ns = stream->clock ? wly_edge_ns(&stream->clock->scale, head->greatest_time)
                                       : head->greatest_time;
    if (head->first_ordinal > ring->next_ordinal && ring->skips_seen == part->skips) {
        add_gap(capture, ring, head->first_ordinal - ring->next_ordinal,
                head->count ? earliest_ns : UINT64_MAX);
    }
    ring->next_ordinal = WLY_MAX(ring->next_ordinal, head->first_ordinal);
    ring->skips_seen = part->skips;
    stream->info.sufficient_ring_bytes =
        WLY_MAX(stream->info.sufficient_ring_bytes, head->sufficient_ring_bytes);
    uint64_t skipped = ring->next_ordinal - head->first_ordinal;
    if (skipped >= head->count) {
        return;
    }
    *WLY_APPEND(&capture->entries) = (struct wly_entry){
        .due_ns = earliest_ns,
        .file = file,
        .offset = file->scanned_bytes,
        .ordinal = ring->next_ordinal - ring->tenant_first_ordinal,
        .count = head->count - skipped,
        .latest_ns = latest_ns,
        .stream_latest_ns = ring->latest_ns,
        .stream = ring->stream,
        .skipped = (uint16_t)skipped,
    };
    ring->next_ordinal = head->first_ordinal + head->count;
    ring->latest_ns = WLY_MAX(ring->latest_ns, latest_ns);
    ring->latest_ticks = stream->clock ? head->greatest_time : 0;
    ring->has_records = true;
    capture->latest_ns = WLY_MAX(capture->latest_ns, latest_ns);
}

static void take_process(struct wly_capture *capture, struct wly_part *part,
                         const struct wly_chunk *chunk)
{
    part->process = chunk->head.process;
    part->process.name[sizeof part->process.name - 1] = '\0';
    part->process.host[sizeof part->process.host - 1] = '\0';
    part->process.boot_id[sizeof part->process.boot_id - 1] = '\0';
    wly_source_set(capture->source, "format_version", "%u", chunk->frame.version);
    wly_source_set(capture->source, "boot_id", "%s", part->process.boot_id);
}

/* The first pair and the last, which is enough for an offset and a drift. */
static void note_wall_clock(struct wly_capture *capture, const struct wly_wall_clock *pair)
{
    if (!capture->wall_clock[0].realtime_ns ||
        pair->monotonic_ns < capture->wall_clock[0].monotonic_ns) {
        capture->wall_clock[0] = *pair;
        wly_source_set(capture->source, "wall_clock_monotonic_ns", "%" PRIu64, pair->monotonic_ns);
        wly_source_set(capture->source, "wall_clock_realtime_ns", "%" PRIu64, pair->realtime_ns);
    }
    if (pair->monotonic_ns > capture->wall_clock[1].monotonic_ns) {
        capture->wall_clock[1] = *pair;
    }
}

static uint64_t earliest_begin_ns(const struct wly_part *part)
{
    uint64_t earliest_ns = part->rings.count ? UINT64_MAX : 0;
    for (size_t i = 0; i < part->rings.count; i++) {
        earliest_ns = WLY_MIN(earliest_ns, part->rings.items[i].begin_ns);
    }
    return earliest_ns;
}

/* The capture as a whole is detached only once no other process is recorded either. */
static void note_detaching(struct wly_capture *capture, const struct wly_part *part)
{
    uint64_t until_ns = part->detached_ns ? part->detached_ns : part->wall_clock_ns;
    capture->seen_until_ns = WLY_MAX(capture->seen_until_ns, until_ns);
    for (size_t i = 0; i < part->streams.count; i++) {
        capture->source->catalog->streams.items[part->streams.items[i]]->detached_ns =
            part->detached_ns;
    }
    capture->has_detached_part |= part->detached_ns != 0;
    if (capture->has_detached_part) {
        wly_source_set(capture->source, WLY_DETACHED_PROPERTY, "%" PRIu64, capture->seen_until_ns);
    }
}

static void take_end(struct wly_capture *capture, struct wly_part *part, const struct wly_end *end)
{
    part->has_end = true;
    note_detaching(capture, part);
    if (end->unrecorded > part->unrecorded) {
        add_nameless_gap(capture, part,
                         (struct whylate_stream_info){.role = "(threads without a ring)"},
                         end->unrecorded - part->unrecorded, earliest_begin_ns(part), UINT64_MAX);
        part->unrecorded = end->unrecorded;
    }
    if (end->clock_steps) {
        wly_source_warn(
            capture->source,
            "the cycle counter of %s stepped back %" PRIu64
            " times, so its times are not to be trusted; record with WHYLATE_CLOCK=monotonic",
            part->process.name, end->clock_steps);
    }
    if (end->bad_blocks > part->bad_blocks) {
        part->bad_blocks = end->bad_blocks;
        wly_capture_end_unknown(capture, part);
        wly_source_warn(
            capture->source,
            "%s wrote over %" PRIu64
            " blocks of its own rings, whose records are lost; look for a stray pointer in it",
            part->process.name, end->bad_blocks);
    }
    wly_source_set(capture->source, "wall_clock_monotonic_last_ns", "%" PRIu64,
                   capture->wall_clock[1].monotonic_ns);
    wly_source_set(capture->source, "wall_clock_realtime_last_ns", "%" PRIu64,
                   capture->wall_clock[1].realtime_ns);
}

/* Returns false if the chunk is damaged. Types that a later version adds are passed over. */
static bool take_chunk(struct wly_capture *capture, struct wly_chunk_file *file,
                       const struct wly_chunk *chunk)
{
    const uint8_t *body = NULL;
    switch (chunk->frame.type) {
    case WLY_CHUNK_PROCESS:
        take_process(capture, file->part, chunk);
        return true;
    case WLY_CHUNK_DEFINITIONS:
        body =
            wly_capture_body(capture, &capture->decoder, file, file->scanned_bytes, &chunk->frame);
        return body && take_definitions(capture, file->part, body, chunk->frame.body_bytes);
    case WLY_CHUNK_RECORDS:
    case WLY_CHUNK_EVIDENCE:
        if (!is_sound(file->part, &chunk->head.records)) {
            return false;
        }
        file->part->has_end = false;
        take_records(capture, file, chunk);
        return true;
    case WLY_CHUNK_WALL_CLOCK:
        file->part->wall_clock_ns = chunk->head.wall_clock.monotonic_ns;
        note_wall_clock(capture, &chunk->head.wall_clock);
        return true;
    case WLY_CHUNK_END:
        take_end(capture, file->part, &chunk->head.end);
        return true;
    case WLY_CHUNK_EXCERPT:
        file->part->excerpt = chunk->head.excerpt;
        file->part->skips++;
        return true;
    case WLY_CHUNK_SKIP:
        file->part->skips++;
        return true;
    default:
        return true;
    }
}

int wly_capture_scan(struct wly_capture *capture, struct wly_chunk_file *file, bool is_whole,
                     struct whylate_error *error)
{
    struct stat status;
    int descriptor = wly_capture_file(capture, file);
    if (descriptor == -ENOENT) {
        return 0;
    }
    if (descriptor < 0 || fstat(descriptor, &status) != 0) {
        return wly_fail(error, "%s/%s: %s; check that it is a file that you may read",
                        capture->source->path, wly_chunks_name(file->part->number).text,
                        strerror(descriptor < 0 ? -descriptor : errno));
    }
    uint64_t file_bytes = (uint64_t)status.st_size;
    struct wly_chunk chunk;
    while (file->scanned_bytes < file_bytes) {
        enum wly_chunk_state state =
            wly_chunk_read(descriptor, file->scanned_bytes, file_bytes, &chunk);
        if (state == WLY_CHUNK_CUT) {
            if (is_whole) {
                wly_source_warn(capture->source,
                                "%s is cut short at byte %" PRIu64
                                "; everything before that was read",
                                wly_chunks_name(file->part->number).text, file->scanned_bytes);
            }
            break;
        }
        if (state == WLY_CHUNK_WHOLE && chunk.frame.version > WLY_FORMAT_VERSION) {
            return wly_fail(
                error,
                "%s: its format is version %u, and this whylate reads up to %u; use a newer one",
                capture->source->path, chunk.frame.version, WLY_FORMAT_VERSION);
        }
        if (state == WLY_CHUNK_DAMAGED || !take_chunk(capture, file, &chunk)) {
            wly_capture_warn_of_damage(capture, file, file->scanned_bytes);
        }
        file->scanned_bytes =
            state == WLY_CHUNK_WHOLE
                ? file->scanned_bytes + wly_chunk_bytes(&chunk)
                : wly_chunk_find_next(descriptor, file->scanned_bytes, file_bytes);
    }
    return 0;
}

void wly_capture_end_unknown(struct wly_capture *capture, struct wly_part *part)
{
    bool has_stream = false;
    for (size_t i = 0; i < part->rings.count; i++) {
        if (part->rings.items[i].tenant) {
            add_gap(capture, &part->rings.items[i], 0, UINT64_MAX);
            has_stream = true;
        }
    }
    if (!has_stream) {
        add_nameless_gap(capture, part, (struct whylate_stream_info){.role = "(not saved)"}, 0, 0,
                         UINT64_MAX);
    }
}

static int compare_entries(const void *left, const void *right)
{
    const struct wly_entry *a = left;
    const struct wly_entry *b = right;
    int order = WLY_COMPARE(a->due_ns, b->due_ns);
    order = order ? order : WLY_COMPARE(a->stream, b->stream);
    return order ? order : WLY_COMPARE(a->ordinal, b->ordinal);
}

static void date_gaps_without_a_start(struct wly_capture *capture)
{
    struct wly_entry *entries = capture->entries.items;
    uint64_t earliest_ns = UINT64_MAX;
    for (size_t i = 0; i < capture->entries.count; i++) {
        earliest_ns = WLY_MIN(earliest_ns, entries[i].due_ns);
    }
    for (size_t i = 0; i < capture->entries.count; i++) {
        if (entries[i].has_no_start) {
            entries[i].due_ns = earliest_ns;
        }
    }
}

void wly_capture_sort_entries(struct wly_capture *capture)
{
    date_gaps_without_a_start(capture);
    if (capture->entries.count) {
        qsort(capture->entries.items, capture->entries.count, sizeof(struct wly_entry),
              compare_entries);
    }
}
