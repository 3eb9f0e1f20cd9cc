/* Spelling records, with the text that depends only on a ring or a stage prepared once. */
#include "export/latrec/records.h"

#include <pthread.h>

#include "base/bytes.h"

#define HEADER "ring,component,leg,seq,stage,stage_name,cpu,t_ns,aux,aux2\n"
#define FLUSH_BYTES (1U << 18)
#define USUAL_PHRASE_BYTES 48U

struct phrase {
    char text[160];
    size_t bytes;
};

struct wly_latrec_records_table {
    WLY_ARRAY(struct phrase) rings;               /* "ring,component," */
    struct phrase legs[WLY_LATREC_STAGE_COUNT];   /* "leg," */
    struct phrase stages[WLY_LATREC_STAGE_COUNT]; /* ",stage,stage_name," */
    struct wly_latrec_record batches[2][WLY_LATREC_BATCH_RECORDS];
    unsigned writing; /* which of them */
    size_t count;
    struct wly_bytes text;
    FILE *file;
    pthread_t thread;
    bool has_thread;
};

struct wly_latrec_records_table *wly_latrec_records_new(void)
{
    struct wly_latrec_records_table *table = wly_allocate(1, sizeof *table);
    for (int stage = 0; stage < WLY_LATREC_STAGE_COUNT; stage++) {
        int leg = wly_latrec_first_leg(stage);
        struct phrase *phrase = &table->legs[stage];
        phrase->bytes = snprintf(phrase->text, sizeof phrase->text, "%s,",
                                 leg < 0 ? "" : wly_latrec_legs[leg].name);
        phrase = &table->stages[stage];
        phrase->bytes = snprintf(phrase->text, sizeof phrase->text, ",%d,%s,", stage,
                                 wly_latrec_stage_name(stage).text);
    }
    wly_bytes_add_text(&table->text, HEADER);
    return table;
}

void wly_latrec_records_wait(struct wly_latrec_records_table *table)
{
    if (table->has_thread) {
        pthread_join(table->thread, NULL);
    }
    table->has_thread = false;
}

void wly_latrec_records_add_ring(struct wly_latrec_records_table *table, const char *name)
{
    wly_latrec_records_wait(table);
    struct phrase *phrase = WLY_APPEND(&table->rings);
    phrase->bytes = snprintf(phrase->text, sizeof phrase->text, "%.128s,%s,", name,
                             wly_latrec_component_name(wly_latrec_component_of(name)));
}

/* Copying a fixed size is quicker than copying the right one. */
static char *put_phrase(char *at, const struct phrase *phrase)
{
    if (phrase->bytes <= USUAL_PHRASE_BYTES) {
        wly_put(at, phrase->text, USUAL_PHRASE_BYTES);
    } else {
        wly_put(at, phrase->text, phrase->bytes);
    }
    return at + phrase->bytes;
}

/* Most payloads and CPUs have one digit. */
static inline char *put_small(char *at, uint64_t value)
{
    if (value >= 10) {
        return wly_put_u64(at, value);
    }
    *at = (char)('0' + value);
    return at + 1;
}

static char *put_record(char *at, const struct wly_latrec_records_table *table,
                        const struct wly_latrec_record *record)
{
    at = put_phrase(at, &table->rings.items[record->ring]);
    at = put_phrase(at, &table->legs[record->stage]);
    at = wly_put_u64(at, record->seq);
    at = put_phrase(at, &table->stages[record->stage]);
    at = put_small(at, record->cpu);
    *at++ = ',';
    at = wly_put_u64(at, record->time_ns);
    *at++ = ',';
    at = put_small(at, record->aux);
    *at++ = ',';
    at = put_small(at, record->aux2);
    *at++ = '\n';
    return at;
}

static void *write_batch(void *argument)
{
    struct wly_latrec_records_table *table = argument;
    struct wly_bytes *text = &table->text;
    for (size_t i = 0; i < table->count; i++) {
        char *at = wly_bytes_room(text, 3 * sizeof(struct phrase) + 5 * (size_t)WLY_NUMBER_BYTES);
        wly_bytes_end_at(text, put_record(at, table, &table->batches[table->writing][i]));
        if (text->count >= FLUSH_BYTES || i + 1 == table->count) {
            fwrite(text->items, 1, text->count, table->file);
            text->count = 0;
        }
    }
    return NULL;
}

struct wly_latrec_record *wly_latrec_records_batch(struct wly_latrec_records_table *table)
{
    return table->batches[!table->writing];
}

int wly_latrec_records_write(struct wly_latrec_records_table *table, size_t count,
                             struct wly_output *output, struct whylate_error *error)
{
    wly_latrec_records_wait(table);
    if (wly_output_check(output, error) != 0) {
        return -1;
    }
    table->writing = !table->writing;
    table->count = count;
    table->file = wly_output_file(output);
    table->has_thread = pthread_create(&table->thread, NULL, write_batch, table) == 0;
    if (!table->has_thread) {
        write_batch(table);
    }
    return 0;
}

void wly_latrec_records_free(struct wly_latrec_records_table *table)
{
    if (table) {
        wly_latrec_records_wait(table);
        free(table->rings.items);
        free(table->text.items);
        free(table);
    }
}
