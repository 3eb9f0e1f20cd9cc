/* From the event stream to the rows of the events and samples tables. */
#include "tables.h"

#include "base/error.h"
#include "base/map.h"
#include "base/units.h"
#include "nr_trace/packing.h"

enum {
    NOT_OURS = -1
};

/* What one of the input's events is to the tables. */
struct meaning {
    bool known;
    int record;     /* with the stages of a loop as the rows that they stand for */
    int own_record; /* without that */
    const struct whylate_event *event;
    const struct nr_column *columns[WHYLATE_MAX_FIELDS]; /* for each field; NULL for none */
    const struct nr_column *cause_columns[WHYLATE_MAX_FIELDS];
};

struct env_stream {
    bool known;
    int64_t env; /* NOT_OURS for another stream */
    int64_t run, episode;
    uint64_t origin_ns;
};

struct reading {
    struct whylate_reader *reader;
    struct nr_tables *tables;
    WLY_ARRAY(struct meaning) meanings;
    WLY_ARRAY(struct env_stream) streams;
    struct wly_map told_ns;    /* by frame: the time of its latest stage or cause, plus one */
    struct wly_map arrivals;   /* by frame: its first row of causes, plus one */
    struct wly_map ul_samples; /* by env and UE: its last one's row, plus one */
    struct meaning unpacked[NR_RECORD_SILENT_SAMPLE + 1];
    int64_t slot_ns, step_ns;
    struct whylate_nr_event blank_event;
    struct whylate_nr_sample blank_sample;
};

const char *whylate_nr_event_name(int64_t kind)
{
    return kind >= 0 && kind < WHYLATE_NR_EVENT_KINDS ? wly_nr_records[kind].name : NULL;
}

static int64_t number_property(const struct whylate_reader *reader, const char *key)
{
    const char *text = whylate_reader_property(reader, key);
    uint64_t value;
    return text != NULL && wly_parse_u64(text, &value) && value <= INT64_MAX ? (int64_t)value : 0;
}

static bool is_true(const struct whylate_reader *reader, const char *key)
{
    const char *text = whylate_reader_property(reader, key);
    return text != NULL && strcmp(text, "true") == 0;
}

bool whylate_nr_is_trace(const struct whylate_reader *reader)
{
    int64_t slot_ns = number_property(reader, NR_PROPERTY_SLOT);
    int64_t slots = number_property(reader, NR_PROPERTY_STEP);
    return slot_ns > 0 && slot_ns <= INT32_MAX && slots > 0 && slots <= INT32_MAX;
}

static void learn_meaning(struct meaning *meaning, const struct whylate_event *event)
{
    *meaning = (struct meaning){.known = true, .record = NOT_OURS, .event = event};
    for (int record = NR_RECORDS - 1; record >= 0; record--) {
        if (strcmp(event->name, wly_nr_records[record].name) == 0) {
            meaning->record = record;
        }
    }
    meaning->own_record = meaning->record;
    meaning->record = nr_row_kind_of(meaning->record);
    bool is_sample = meaning->record == NR_RECORD_SAMPLE;
    for (uint32_t i = 0; i < event->field_count; i++) {
        meaning->columns[i] = wly_nr_find_column(
            is_sample ? &wly_nr_sample_columns : &wly_nr_event_columns, event->fields[i].name);
        meaning->cause_columns[i] = wly_nr_cause_column(meaning->record, event->fields[i].name);
    }
}

static const struct meaning *meaning_of(struct reading *reading, uint32_t number)
{
    struct meaning *meaning = WLY_AT(&reading->meanings, number);
    if (!meaning->known) {
        learn_meaning(meaning, whylate_reader_event(reading->reader, number));
    }
    return meaning;
}

static struct env_stream *stream_of(struct reading *reading, uint32_t number)
{
    struct env_stream *stream = WLY_AT(&reading->streams, number);
    if (!stream->known) {
        const char *role = whylate_reader_stream(reading->reader, number)->role;
        size_t prefix = strlen(NR_STREAM_ROLE);
        uint64_t env;
        bool is_ours =
            strncmp(role, NR_STREAM_ROLE, prefix) == 0 && wly_parse_u64(role + prefix, &env);
        *stream = (struct env_stream){.known = true, .env = is_ours ? (int64_t)env : NOT_OURS};
    }
    return stream;
}

static void fill(const struct meaning *meaning, const struct nr_column *const *columns,
                 const struct whylate_record *record, void *row)
{
    for (uint32_t i = 0; i < meaning->event->field_count; i++) {
        if (columns[i] != NULL) {
            wly_nr_set_cell(columns[i], row, meaning->event->fields[i].type, record->values[i]);
        }
    }
}

static void add_event(struct reading *reading, const struct meaning *meaning,
                      const struct env_stream *stream, const struct whylate_record *record)
{
    int kind = meaning->record;
    int64_t run_ns = (int64_t)(record->time_ns - stream->origin_ns);
    bool ends_step = kind >= WHYLATE_NR_EVENT_RACH_PREAMBLE && run_ns > 0;
    bool has_slot = kind >= WHYLATE_NR_EVENT_SR && kind <= WHYLATE_NR_EVENT_ACCESS;
    bool is_frame = kind == WHYLATE_NR_EVENT_ARRIVAL || kind >= WHYLATE_NR_EVENT_DELIVERED;
    struct nr_event_row added = {reading->blank_event, reading->tables->rows.count};
    struct whylate_nr_event *row = &added.row;
    fill(meaning, meaning->columns, record, row);
    row->run = stream->run;
    row->episode = stream->episode;
    row->step = (run_ns - ends_step) / reading->step_ns;
    row->g = has_slot ? run_ns / reading->slot_ns : -1;
    row->t_ms = (double)run_ns / 1e6;
    row->env = stream->env;
    row->event = kind;
    row->frame = is_frame ? (int64_t)record->id : -1;
    *WLY_APPEND(&reading->tables->rows) = added;
}

static void add_sample(struct reading *reading, const struct meaning *meaning,
                       const struct env_stream *stream, const struct whylate_record *record)
{
    int64_t run_ns = (int64_t)(record->time_ns - stream->origin_ns);
    struct nr_sample_row *added = WLY_APPEND(&reading->tables->sample_rows);
    *added = (struct nr_sample_row){reading->blank_sample, reading->tables->sample_rows.count};
    struct whylate_nr_sample *row = &added->row;
    fill(meaning, meaning->columns, record, row);
    row->run = stream->run;
    row->episode = stream->episode;
    row->step = run_ns / reading->step_ns;
    row->g = run_ns / reading->slot_ns;
    row->t_ms = (double)run_ns / 1e6;
    row->env = stream->env;
    if (row->dir == WHYLATE_NR_UL) {
        wly_map_put(&reading->ul_samples, row->env, row->robot, reading->tables->sample_rows.count);
    }
}

/* A packed record, while the rows that it stands for are added. */
struct unpacking {
    struct reading *reading;
    const struct env_stream *stream;
    uint64_t time_ns;
};

static void add_unpacked(void *context, int kind, uint64_t ticks, uint64_t id,
                         const uint64_t *values)
{
    const struct unpacking *from = context;
    struct meaning *meaning = &from->reading->unpacked[kind];
    struct whylate_record record = {
        .time_ns = from->time_ns, .ticks = ticks, .id = id, .values = values};
    if (!meaning->known) {
        learn_meaning(meaning, &wly_nr_records[kind]);
    }
    (meaning->record == NR_RECORD_SAMPLE ? add_sample : add_event)(from->reading, meaning,
                                                                   from->stream, &record);
}

static void unpack(struct reading *reading, const struct env_stream *stream,
                   const struct whylate_record *record, const struct nr_sighting *sighting)
{
    struct unpacking from = {reading, stream, record->time_ns};
    wly_nr_tell_sighting(&(struct nr_teller){add_unpacked, &from, 0}, record->ticks, 0, 0,
                         sighting);
}

static void repeat_silences(struct reading *reading, const struct env_stream *stream,
                            const struct whylate_record *record)
{
    for (uint64_t mask = record->values[1]; mask != 0; mask &= mask - 1) {
        uint64_t found = wly_map_get(&reading->ul_samples, stream->env,
                                     record->values[0] + __builtin_ctzll(mask));
        if (found == 0) {
            reading->tables->view.truncated = true; /* the capture has lost its start */
            continue;
        }
        const struct whylate_nr_sample *last = &reading->tables->sample_rows.items[found - 1].row;
        unpack(reading, stream, record,
               &(struct nr_sighting){.robot = (int)last->robot,
                                     .cell = (int)last->cell,
                                     .access = (int)last->access,
                                     .queue_bytes = last->queue_bytes});
    }
}

/* A cause fills the time since its frame's previous stage or cause. */
static void add_span(struct reading *reading, const struct meaning *meaning,
                     const struct env_stream *stream, const struct whylate_record *record)
{
    const struct whylate_event *event = &wly_nr_records[meaning->record];
    if (event->kind != WHYLATE_KIND_STAGE && event->kind != WHYLATE_KIND_CAUSE) {
        return;
    }
    uint64_t told = wly_map_get(&reading->told_ns, record->id, 0);
    wly_map_put(&reading->told_ns, record->id, 0, record->time_ns + 1);
    if (meaning->record >= NR_RECORD_WAIT_REPORT && event->cause != NULL && told != 0 &&
        told <= record->time_ns) {
        *WLY_APPEND(&reading->tables->spans) = (struct whylate_nr_span){
            (int64_t)record->id, event->cause, (double)(told - 1 - stream->origin_ns) / 1e6,
            (double)(record->time_ns - stream->origin_ns) / 1e6};
    }
}

static void add_cause(struct reading *reading, const struct meaning *meaning,
                      const struct env_stream *stream, const struct whylate_record *record)
{
    struct nr_tables *tables = reading->tables;
    uint64_t arrival = wly_map_get(&reading->arrivals, record->id, 0);
    if (arrival == 0 && meaning->record != WHYLATE_NR_EVENT_ARRIVAL &&
        meaning->record != NR_RECORD_REFUSED) {
        return; /* the capture has lost its start */
    }
    struct nr_cause_row row = {0};
    wly_nr_clear_row(&wly_nr_cause_columns, &row);
    if (arrival != 0) {
        row.robot = tables->causes.items[arrival - 1].robot;
        row.dir = tables->causes.items[arrival - 1].dir;
    } else {
        wly_map_put(&reading->arrivals, record->id, 0, tables->causes.count + 1);
    }
    fill(meaning, meaning->cause_columns, record, &row);
    row.run = stream->run;
    row.episode = stream->episode;
    row.t_ms = (double)(int64_t)(record->time_ns - stream->origin_ns) / 1e6;
    row.env = stream->env;
    row.record = meaning->own_record;
    row.frame = (int64_t)record->id;
    *WLY_APPEND(&tables->causes) = row;
}

static void take_record(struct reading *reading, const struct whylate_record *record)
{
    struct env_stream *stream = stream_of(reading, record->stream);
    if (stream->env == NOT_OURS) {
        return;
    }
    reading->tables->view.truncated |= record->event == WHYLATE_EVENT_LOSS;
    const struct meaning *meaning = meaning_of(reading, record->event);
    uint32_t fields = meaning->event->field_count;
    if (meaning->record != NOT_OURS) {
        add_span(reading, meaning, stream, record);
    }
    if (reading->tables->has_causes && nr_is_frame_record(meaning->record)) {
        add_cause(reading, meaning, stream, record);
    }
    if (meaning->record == NR_RECORD_SAMPLE) {
        add_sample(reading, meaning, stream, record);
    } else if (meaning->record == NR_RECORD_PACKED && fields >= NR_PACKED_WORDS) {
        struct nr_sighting sighting = wly_nr_unpack(record->values);
        unpack(reading, stream, record, &sighting);
    } else if (meaning->record == NR_RECORD_STILL_SILENT && fields >= 2) {
        repeat_silences(reading, stream, record);
    } else if (meaning->record == NR_RECORD_EPISODE && fields >= 3) {
        stream->run = (int64_t)record->values[0];
        stream->episode = (int64_t)record->values[1];
        stream->origin_ns = record->values[2];
    } else if (meaning->record == NR_RECORD_ATTACH && fields >= 1) {
        *WLY_APPEND(&reading->tables->pairs) =
            (struct whylate_nr_pair){stream->env, (int64_t)record->values[0]};
    } else if (meaning->record == NR_RECORD_FRAME_BYTES && fields >= 3) {
        *WLY_APPEND(&reading->tables->holdings) = (struct nr_holding){
            (int64_t)record->id, (int64_t)record->values[1], (int64_t)record->values[2]};
    } else if (meaning->record >= 0 && meaning->record < WHYLATE_NR_EVENT_KINDS) {
        add_event(reading, meaning, stream, record);
    }
}

static int read_all(struct reading *reading, struct whylate_error *error)
{
    struct whylate_batch batch;
    int status;
    while ((status = whylate_reader_next(reading->reader, &batch, error)) > 0) {
        for (size_t i = 0; i < batch.count; i++) {
            take_record(reading, &batch.records[i]);
        }
    }
    return status;
}

/* Within a slot the downlink comes first. */
static int compare_rows(const void *left, const void *right)
{
    const struct nr_event_row *a = left;
    const struct nr_event_row *b = right;
    NR_ORDER_BY(a, b, row.run)
    NR_ORDER_BY(a, b, row.t_ms)
    NR_ORDER_BY(a, b, row.event)
    NR_ORDER_BY(a, b, row.frame)
    NR_ORDER_BY(b, a, row.dir)
    NR_ORDER_BY(a, b, row.env)
    NR_ORDER_BY(a, b, row.robot)
    return WLY_COMPARE(a->read_order, b->read_order);
}

static int compare_samples(const void *left, const void *right)
{
    const struct nr_sample_row *a = left;
    const struct nr_sample_row *b = right;
    NR_ORDER_BY(a, b, row.run)
    NR_ORDER_BY(a, b, row.t_ms)
    NR_ORDER_BY(b, a, row.dir)
    NR_ORDER_BY(a, b, row.env)
    NR_ORDER_BY(a, b, row.robot)
    return WLY_COMPARE(a->read_order, b->read_order);
}

static int compare_spans(const void *left, const void *right)
{
    const struct whylate_nr_span *a = left;
    const struct whylate_nr_span *b = right;
    NR_ORDER_BY(a, b, frame)
    return WLY_COMPARE(a->since_ms, b->since_ms);
}

int wly_nr_compare_pairs(const void *left, const void *right)
{
    const struct whylate_nr_pair *a = left;
    const struct whylate_nr_pair *b = right;
    NR_ORDER_BY(a, b, env)
    return WLY_COMPARE(a->robot, b->robot);
}

static void sort_rows(struct nr_tables *tables)
{
    NR_SORT(&tables->rows, compare_rows);
    NR_SORT(&tables->sample_rows, compare_samples);
    NR_SORT(&tables->spans, compare_spans);
    NR_SORT(&tables->pairs, wly_nr_compare_pairs);
    struct whylate_nr_pair *pairs = tables->pairs.items;
    size_t distinct = 0;
    for (size_t i = 0; i < tables->pairs.count; i++) {
        if (distinct == 0 || wly_nr_compare_pairs(&pairs[i], &pairs[distinct - 1]) != 0) {
            pairs[distinct++] = pairs[i];
        }
    }
    tables->pairs.count = distinct;
    WLY_RESERVE(&tables->events, tables->rows.count);
    for (size_t i = 0; i < tables->rows.count; i++) {
        *WLY_APPEND(&tables->events) = tables->rows.items[i].row;
    }
    WLY_RESERVE(&tables->samples, tables->sample_rows.count);
    for (size_t i = 0; i < tables->sample_rows.count; i++) {
        *WLY_APPEND(&tables->samples) = tables->sample_rows.items[i].row;
    }
}

static void describe(const struct reading *reading)
{
    struct nr_tables *tables = reading->tables;
    struct whylate_nr_tables *view = &tables->view;
    view->slot_ms = (double)reading->slot_ns / 1e6;
    view->step_ms = (double)reading->step_ns / 1e6;
    view->proc_offset_ms = (double)number_property(reading->reader, NR_PROPERTY_OFFSET) / 1e6;
    view->ho_interruption_ms =
        (double)number_property(reading->reader, NR_PROPERTY_INTERRUPTION) / 1e6;
    view->slots_per_step = reading->step_ns / reading->slot_ns;
    view->n_harq = number_property(reading->reader, NR_PROPERTY_HARQ);
    view->n_cells = number_property(reading->reader, NR_PROPERTY_CELLS);
    view->dl = is_true(reading->reader, NR_PROPERTY_DL);
    view->truncated |= is_true(reading->reader, NR_PROPERTY_TRUNCATED);
    tables->harq_fail =
        wly_copy_text(whylate_reader_property(reading->reader, NR_PROPERTY_HARQ_FAIL));
    view->harq_fail = tables->harq_fail;
    bool is_counted = whylate_reader_property(reading->reader, NR_PROPERTY_REFUSED) != NULL;
    view->refused = is_counted ? number_property(reading->reader, NR_PROPERTY_REFUSED) : -1;
    const char *grants = whylate_reader_property(reading->reader, NR_PROPERTY_GRANT_MODEL);
    bool is_lumped = grants == NULL || strcmp(grants, "lumped") == 0;
    view->ul_grant_model = is_lumped ? "lumped" : strcmp(grants, "bsr") == 0 ? "bsr" : "unknown";
}

static void publish(struct nr_tables *tables)
{
    struct whylate_nr_tables *view = &tables->view;
    view->pairs = tables->pairs.items;
    view->pair_count = tables->pairs.count;
    view->events = tables->events.items;
    view->event_count = tables->events.count;
    view->samples = tables->samples.items;
    view->sample_count = tables->samples.count;
    view->frames = tables->frames.items;
    view->frame_count = tables->frames.count;
    view->summaries = tables->summaries.items;
    view->summary_count = tables->summaries.count;
    view->spans = tables->spans.items;
    view->span_count = tables->spans.count;
}

static void release(struct nr_tables *tables)
{
    free(tables->pairs.items);
    free(tables->events.items);
    free(tables->samples.items);
    free(tables->frames.items);
    free(tables->frame_blocks.items);
    free(tables->summaries.items);
    free(tables->spans.items);
    free(tables->causes.items);
    free(tables->harq_fail);
    free(tables);
}

struct whylate_nr_tables *whylate_nr_tables_read(struct whylate_reader *reader,
                                                 struct whylate_error *error)
{
    if (!whylate_nr_is_trace(reader)) {
        wly_error_set(error, "%s: not a slot trace; make one with `whylate-nr --trace CAPTURE`",
                      whylate_reader_path(reader));
        return NULL;
    }
    struct nr_tables *tables = wly_allocate(1, sizeof *tables);
    struct reading reading = {.reader = reader, .tables = tables};
    tables->has_causes = !is_true(reader, NR_PROPERTY_INFERRED);
    reading.slot_ns = number_property(reader, NR_PROPERTY_SLOT);
    reading.step_ns = reading.slot_ns * number_property(reader, NR_PROPERTY_STEP);
    wly_nr_clear_row(&wly_nr_event_columns, &reading.blank_event);
    wly_nr_clear_row(&wly_nr_sample_columns, &reading.blank_sample);
    reading.blank_sample.tx = 0;
    reading.blank_sample.n_rbg = 0;
    int status = read_all(&reading, error);
    free(reading.meanings.items);
    free(reading.streams.items);
    wly_map_free(&reading.told_ns);
    wly_map_free(&reading.arrivals);
    wly_map_free(&reading.ul_samples);
    if (status == 0) {
        describe(&reading);
        sort_rows(tables);
        wly_nr_join_frames(tables);
        wly_nr_summarise(tables);
        publish(tables);
    }
    free(tables->rows.items);
    free(tables->sample_rows.items);
    free(tables->holdings.items);
    if (status < 0) {
        release(tables);
        return NULL;
    }
    return &tables->view;
}

void whylate_nr_tables_free(struct whylate_nr_tables *tables)
{
    if (tables != NULL) {
        release((struct nr_tables *)tables);
    }
}
