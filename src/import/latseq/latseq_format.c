/* LatSeq logs. A message is an IP packet, and its stages are the lines on its slowest way.
 *
 * A line that carries several packets is a record of each. Every other line is a note.
 */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "import/latseq/log.h"
#include "import/lines.h"

#define MAX_STAGES 256 /* points that lead in a circle could make a way of any length */

struct packet {
    uint32_t first_line, ip_line;
};

/* Event numbers; 0 until declared. */
struct shape_events {
    uint32_t stage, note;
};

struct latseq {
    struct wly_latseq_log log;
    WLY_ARRAY(struct packet) packets; /* by first line */
    bool *is_stage;                   /* for each line */
    struct shape_events *events;
    struct wly_spool *records;
    uint64_t downlink, uplink, broadcast, unmatched, joins_by_order, untied;
};

/* The lines of a packet's way, in time order. Returns how many. */
static size_t list_way(const struct wly_latseq_log *log, uint32_t ip_line, uint32_t *way)
{
    size_t count = 0;
    for (uint32_t line = ip_line; line != WLY_LATSEQ_NONE && count < MAX_STAGES;
         line = log->lines.items[line].toward_radio) {
        way[count++] = line;
    }
    for (size_t i = 0; wly_latseq_shape_of(log, ip_line)->kind == 'U' && i < count / 2; i++) {
        uint32_t line = way[i];
        way[i] = way[count - 1 - i];
        way[count - 1 - i] = line;
    }
    return count;
}

static int compare_packets(const void *left, const void *right)
{
    const struct packet *a = left;
    const struct packet *b = right;
    return a->first_line != b->first_line ? WLY_COMPARE(a->first_line, b->first_line)
                                          : WLY_COMPARE(a->ip_line, b->ip_line);
}

/* A way enters again with each HARQ round. Those lines are notes, and the end of a cause. */
static bool is_later_round(const struct wly_latseq_log *log, const uint32_t *way, size_t place)
{
    return place > 0 && wly_latseq_shape_of(log, way[place])->is_in;
}

static void add_packet(struct latseq *latseq, uint32_t ip_line)
{
    uint32_t way[MAX_STAGES] = {0};
    for (size_t i = list_way(&latseq->log, ip_line, way); i-- > 0;) {
        latseq->is_stage[way[i]] |= !is_later_round(&latseq->log, way, i);
    }
    const struct wly_latseq_shape *first = wly_latseq_shape_of(&latseq->log, way[0]);
    latseq->untied += first->kind == 'U' && first->is_in &&
                      wly_latseq_value(&latseq->log, way[0], first->hqround) > 0;
    *WLY_APPEND(&latseq->packets) = (struct packet){way[0], ip_line};
}

static void find_packets(struct latseq *latseq)
{
    const struct wly_latseq_log *log = &latseq->log;
    latseq->packets.count = 0;
    for (uint32_t i = 0; i < log->lines.count; i++) {
        const struct wly_latseq_line *line = &log->lines.items[i];
        const struct wly_latseq_shape *shape = wly_latseq_shape_of(log, i);
        if (line->is_open) {
            continue;
        }
        if (line->in_packet && (shape->kind == 'D' ? shape->is_in : shape->is_out)) {
            add_packet(latseq, i);
            latseq->downlink += shape->kind == 'D';
            latseq->uplink += shape->kind == 'U';
        }
        latseq->joins_by_order += line->is_joined_by_order;
        latseq->broadcast += line->is_broadcast;
        latseq->unmatched += shape->is_inside && !line->in_packet && !line->is_broadcast;
    }
    if (latseq->packets.count) {
        qsort(latseq->packets.items, latseq->packets.count, sizeof(struct packet), compare_packets);
    }
}

static uint32_t declare(struct wly_source *source, const struct wly_latseq_shape *shape,
                        struct whylate_event event)
{
    struct whylate_field fields[WHYLATE_MAX_FIELDS] = {{0}};
    char *names[WLY_LATSEQ_MAX_ITEMS];
    for (uint32_t i = 0; i < shape->item_count; i++) {
        unsigned uses = 1;
        for (uint32_t later = i + 1; later < shape->item_count; later++) {
            uses += shape->names[later] == shape->names[i];
        }
        names[i] = uses > 1 ? wly_format_text("%s_%u", shape->names[i], uses)
                            : wly_copy_text(shape->names[i]);
        fields[i] = (struct whylate_field){.name = names[i], .type = WHYLATE_TYPE_I64};
    }
    fields[shape->item_count] = (struct whylate_field){
        .name = "log_line", .type = WHYLATE_TYPE_U64, .description = "its line in the file"};
    event.name = shape->where;
    event.fields = fields;
    event.field_count = shape->item_count + 1;
    uint32_t number = wly_source_event(source, &event);
    for (uint32_t i = 0; i < shape->item_count; i++) {
        free(names[i]);
    }
    return number;
}

static uint32_t event_of(struct latseq *latseq, uint32_t line)
{
    const struct wly_latseq_shape *shape = wly_latseq_shape_of(&latseq->log, line);
    struct shape_events *events = &latseq->events[latseq->log.lines.items[line].shape];
    uint32_t *number = latseq->is_stage[line] ? &events->stage : &events->note;
    if (!*number) {
        struct whylate_event event = {.kind = WHYLATE_KIND_NOTE};
        if (latseq->is_stage[line]) {
            event.kind = shape->is_drop ? WHYLATE_KIND_DROP : WHYLATE_KIND_STAGE;
            event.place = shape->is_in    ? WHYLATE_PLACE_FIRST
                          : shape->is_out ? WHYLATE_PLACE_END
                                          : WHYLATE_PLACE_MIDDLE;
        }
        *number = declare(latseq->log.source, shape, event);
    }
    return *number;
}

static uint32_t stream_of(const struct wly_latseq_log *log, uint32_t line)
{
    char kind = wly_latseq_shape_of(log, line)->kind;
    struct whylate_stream_info info = {
        .role = kind == 'D'   ? "downlink"
                : kind == 'U' ? "uplink"
                              : "gauges",
        .clock_name = "realtime",
    };
    return wly_source_stream(log->source, (uint64_t)kind, &info);
}

static void push_line(struct latseq *latseq, uint32_t line, struct whylate_record record)
{
    const struct wly_latseq_log *log = &latseq->log;
    uint64_t values[WHYLATE_MAX_FIELDS];
    uint32_t count = wly_latseq_shape_of(log, line)->item_count;
    for (uint32_t i = 0; i < count; i++) {
        values[i] = (uint64_t)wly_latseq_value(log, line, (int)i);
    }
    values[count] = log->lines.items[line].number;
    record.values = values;
    record.time_ns = log->lines.items[line].time_ns;
    record.stream = stream_of(log, line);
    record.event = event_of(latseq, line);
    wly_spool_add_record(latseq->records, &record);
}

static void push_cause(const struct latseq *latseq, uint32_t until_line, const char *name,
                       const char *cause, struct whylate_record record)
{
    const struct wly_latseq_log *log = &latseq->log;
    struct whylate_event event = {.name = name, .kind = WHYLATE_KIND_CAUSE, .cause = cause};
    record.time_ns = log->lines.items[until_line].time_ns;
    record.stream = stream_of(log, until_line);
    record.event = wly_source_event(log->source, &event);
    wly_spool_add_record(latseq->records, &record);
}

/* Between a packet's first and last segment, its being in segments is what takes the time. */
static void push_segment_causes(const struct latseq *latseq, uint32_t before, uint32_t after,
                                struct whylate_record record)
{
    const struct wly_latseq_log *log = &latseq->log;
    const struct wly_latseq_line *lines = log->lines.items;
    if (wly_latseq_shape_of(log, after)->kind == 'U') {
        if (lines[after].other_segment > before) {
            push_cause(latseq, lines[after].other_segment, "last segment", "segmentation", record);
        }
    } else if (lines[before].other_segment < after) {
        push_cause(latseq, lines[before].other_segment, "first segment", "unknown", record);
        push_cause(latseq, after, "last segment", "segmentation", record);
    }
}

/* Its PDCP or NR sequence number, or failing that the number of its line on the IP side. */
static uint64_t packet_id(const struct wly_latseq_log *log, uint32_t ip_line, const uint32_t *way,
                          size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct wly_latseq_shape *shape = wly_latseq_shape_of(log, way[i]);
        int psn = shape->psn >= 0 ? shape->psn : shape->sn;
        if (psn >= 0) {
            return (uint64_t)wly_latseq_value(log, way[i], psn);
        }
    }
    return log->lines.items[ip_line].number;
}

static void push_packet(struct latseq *latseq, uint32_t ip_line)
{
    const struct wly_latseq_log *log = &latseq->log;
    uint32_t way[MAX_STAGES];
    size_t count = list_way(log, ip_line, way);
    struct whylate_record record = {.id = packet_id(log, ip_line, way, count),
                                    .generation = log->lines.items[ip_line].number};
    for (size_t i = 0; i < count; i++) {
        record.flags = log->lines.items[way[i]].is_doubtful ? WHYLATE_RECORD_AMBIGUOUS : 0;
        if (is_later_round(log, way, i)) {
            push_cause(latseq, way[i], "HARQ round", "harq", record);
            continue;
        }
        if (i > 0) {
            push_segment_causes(latseq, way[i - 1], way[i], record);
        }
        push_line(latseq, way[i], record);
    }
}

static void push_settled_lines(struct latseq *latseq)
{
    const struct wly_latseq_log *log = &latseq->log;
    latseq->is_stage = wly_allocate(log->lines.count, sizeof *latseq->is_stage);
    find_packets(latseq);
    size_t next = 0;
    for (uint32_t line = 0; line < log->lines.count; line++) {
        if (!latseq->is_stage[line] && !log->lines.items[line].is_open) {
            push_line(latseq, line, (struct whylate_record){0});
        }
        while (next < latseq->packets.count && latseq->packets.items[next].first_line == line) {
            push_packet(latseq, latseq->packets.items[next++].ip_line);
        }
    }
    free(latseq->is_stage);
}

static void doubt_untied_rounds(const struct latseq *latseq)
{
    char finding[160];
    snprintf(finding, sizeof finding,
             "%" PRIu64 " packet%s timed from a later HARQ round, which no line ties to the round "
             "before, and may have taken longer",
             latseq->untied, latseq->untied == 1 ? " is" : "s are");
    wly_source_doubt(latseq->log.source,
                     &(struct whylate_doubt){"untied_harq_round", WHYLATE_SEVERITY_SERIOUS,
                                             latseq->untied, finding,
                                             "--harq-by-process times them from round 0"});
}

static int join_windows(struct latseq *latseq, struct whylate_error *error)
{
    struct wly_latseq_log *log = &latseq->log;
    while (!log->is_at_end) {
        if (wly_latseq_move_window(log, error) < 0 || wly_latseq_join(log, error) < 0) {
            return -1;
        }
        push_settled_lines(latseq);
    }
    if (latseq->untied && !log->follows_process) {
        doubt_untied_rounds(latseq);
    }
    wly_source_set_count(log->source, "joins_by_order", latseq->joins_by_order);
    wly_source_set_count(log->source, "lines_broadcast", latseq->broadcast);
    wly_source_set_count(log->source, "lines_unmatched", latseq->unmatched);
    wly_source_set_count(log->source, "downlink_packets", latseq->downlink);
    wly_source_set_count(log->source, "uplink_packets", latseq->uplink);
    return 0;
}

/* Packets settle out of order, so their records are spooled. Each pass reads only that spool. */
static void *open_latseq(struct wly_source *source, struct whylate_error *error)
{
    struct latseq latseq = {.log.source = source, .records = wly_spool_new(source)};
    latseq.log.follows_process = wly_source_setting(source, "harq-by-process") != NULL;
    int status = wly_latseq_parse(&latseq.log, error);
    status = status < 0 ? status : wly_latseq_choose_points(&latseq.log, error);
    latseq.events = wly_allocate(latseq.log.shapes.count, sizeof *latseq.events);
    status = status < 0 ? status : join_windows(&latseq, error);
    wly_latseq_free(&latseq.log);
    free(latseq.packets.items);
    free(latseq.events);
    return wly_spool_finish_records(latseq.records, status, error);
}

static bool is_log_line(const char *start, size_t length)
{
    char copy[256];
    snprintf(copy, sizeof copy, "%.*s", (int)length, start);
    char *rest = copy;
    const char *time = wly_cut_word(&rest);
    const char *kind = wly_cut_word(&rest);
    return isdigit((unsigned char)*time) && !time[strspn(time, "0123456789.")] && *kind &&
           !kind[1] && strchr("DUS", *kind) && strstr(wly_cut_word(&rest), "--") && *rest;
}

static enum wly_match recognise_latseq(const struct wly_glimpse *glimpse)
{
    for (const char *line = glimpse->head; *line; line += *line == '\n') {
        size_t length = strcspn(line, "\n");
        if (strncmp(line, "# LatSeq", strlen("# LatSeq")) == 0 || is_log_line(line, length)) {
            return WLY_CERTAIN;
        }
        line += length;
    }
    return WLY_NO_MATCH;
}

static const struct wly_option options[] = {
    {"in-point", "POINT,...", "LatSeq: the points where packets enter", 0},
    {"out-point", "POINT,...", "LatSeq: the points where packets leave", 0},
    {"counter-hz", "HZ", "LatSeq: the frequency of raw counter times, in place of the S lines", 0},
    {"harq-by-process", NULL, "LatSeq: tie HARQ rounds by hqpid, also where no line does", 0},
    {0},
};

const struct wly_format wly_format_latseq = {
    .name = "latseq",
    .description = "LatSeq logs of OpenAirInterface",
    .options = options,
    .recognise = recognise_latseq,
    .open = open_latseq,
    .read = wly_spool_read_records,
    .rewind = wly_spool_rewind_records,
    .close = wly_spool_close_records,
};
