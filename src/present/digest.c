#include "present/digest.h"

#include <stdio.h>

#include "base/harmless.h"
#include "base/names.h"
#include "base/waits.h"

#define MAX_LABELS_SHOWN 6

struct records {
    const struct whylate_reader *reader;
    const struct whylate_event *event;
    WLY_ARRAY(const struct whylate_record *) all;
};

static char *label_of(const struct records *records, const struct whylate_record *record, int index)
{
    const struct whylate_field *field = &records->event->fields[index];
    char buffer[WHYLATE_ID_TEXT_BYTES];
    size_t length = 0;
    const char *label = field->type == WHYLATE_TYPE_ENUM
                            ? whylate_field_label(field, (int64_t)record->values[index], &length)
                            : NULL;
    if (label) {
        return wly_format_text("%.*s", (int)length, label);
    }
    return wly_copy_text(
        field->type == WHYLATE_TYPE_TEXT
            ? whylate_record_text(record, index)
            : whylate_reader_id_text(records->reader, record->values[index], buffer));
}

static void write_labels(FILE *out, const struct records *records, int index, bool with_counts)
{
    struct wly_names labels = {0};
    WLY_ARRAY(size_t) counts = {0};
    for (size_t i = 0; i < records->all.count; i++) {
        char *label = label_of(records, records->all.items[i], index);
        uint32_t number = wly_names_add(&labels, label);
        ++*WLY_AT(&counts, number);
        free(label);
    }
    for (size_t i = 0; i < counts.count && i < MAX_LABELS_SHOWN; i++) {
        wly_print(out, "%s %s", i ? "," : "", labels.texts.items[i]);
        if (with_counts && counts.count > 1) {
            wly_print(out, " ×%zu", counts.items[i]);
        }
    }
    fputs(counts.count > MAX_LABELS_SHOWN ? ", ..." : "", out);
    free(counts.items);
    wly_names_free(&labels);
}

/* A real number has three, or all that stand before its point: 0.123, 12.3 and 12345. */
static int digits_of(const struct whylate_field *field, long double value)
{
    if (field->type != WHYLATE_TYPE_F64) {
        return 20;
    }
    long double size = value < 0 ? -value : value;
    return size >= 100 && size < 1e15L ? snprintf(NULL, 0, "%.0Lf", size) : 3;
}

static void write_range(FILE *out, const struct records *records, int index)
{
    const struct whylate_field *field = &records->event->fields[index];
    long double least = 0;
    long double greatest = 0;
    for (size_t i = 0; i < records->all.count; i++) {
        uint64_t word = records->all.items[i]->values[index];
        long double value =
            field->type == WHYLATE_TYPE_U64 ? (long double)word : (long double)(int64_t)word;
        value = field->type == WHYLATE_TYPE_F64 ? whylate_record_f64(records->all.items[i], index)
                                                : value;
        least = i && least < value ? least : value;
        greatest = i && greatest > value ? greatest : value;
    }
    wly_print(out, " %.*Lg", digits_of(field, least), least);
    if (greatest > least) {
        wly_print(out, " to %.*Lg", digits_of(field, greatest), greatest);
    }
    if (*field->unit && strcmp(field->unit, field->name) != 0) {
        wly_print(out, " %s", field->unit);
    }
}

/* The numbers of links, and the edges of waits, are for the chain. */
static int first_told(const struct whylate_event *event)
{
    enum wly_wait_cause cause;
    enum wly_wait_detail detail;
    return wly_is_wait(event, &cause, &detail) ? WLY_WAIT_DETAIL
                                               : wly_link_step_of(event) != WLY_NOT_OF_A_LINK;
}

static void write_fields(FILE *out, const struct records *records)
{
    const struct whylate_event *event = records->event;
    for (int i = first_told(event); i < (int)event->field_count; i++) {
        const struct whylate_field *field = &event->fields[i];
        bool is_behind = strcmp(field->name, "behind") == 0;
        wly_print(out, "%s%s", i > first_told(event) ? "; " : "", field->name);
        if (is_behind || field->type == WHYLATE_TYPE_ENUM || field->type == WHYLATE_TYPE_TEXT) {
            write_labels(out, records, i, !is_behind);
        } else {
            write_range(out, records, i);
        }
    }
}

static void write_event(FILE *out, const struct records *records)
{
    const struct whylate_event *event = records->event;
    if (records->all.count > 1) {
        wly_print(out, "%zu × ", records->all.count);
    }
    wly_print(out, "%s%s", *event->description ? event->description : event->name,
              event->field_count ? ": " : "");
    write_fields(out, records);
}

char *wly_digest_record(const struct whylate_reader *reader, const struct whylate_record *record)
{
    struct records one = {reader, whylate_reader_event(reader, record->event), {&record, 1, 1}};
    char *text = NULL;
    size_t bytes;
    FILE *out =
        (int)one.event->field_count > first_told(one.event) ? open_memstream(&text, &bytes) : NULL;
    if (out) {
        write_fields(out, &one);
        fclose(out);
    }
    return text;
}

static bool tells_of(const struct whylate_reader *reader, const struct whylate_record *record,
                     const struct whylate_hop *hop, const char *cause)
{
    const struct whylate_event *event = whylate_reader_event(reader, record->event);
    bool is_in_hop = record->time_ns > hop->from_record->time_ns &&
                     record->time_ns <= hop->to_record->time_ns &&
                     (record->id == hop->to_record->id || record->id == hop->from_record->id);
    return is_in_hop && event->kind == WHYLATE_KIND_CAUSE &&
           strcmp(*event->cause ? event->cause : event->name, cause) == 0 &&
           ((int)event->field_count > first_told(event) || *event->description);
}

char *wly_digest_cause(const struct whylate_reader *reader, const struct whylate_journey *journey,
                       const struct whylate_hop *hop, const char *cause)
{
    WLY_ARRAY(struct records) by_event = {0};
    for (size_t i = 0; i < journey->record_count; i++) {
        const struct whylate_record *record = journey->records[i];
        if (!tells_of(reader, record, hop, cause)) {
            continue;
        }
        const struct whylate_event *event = whylate_reader_event(reader, record->event);
        size_t at = 0;
        while (at < by_event.count && by_event.items[at].event != event) {
            at++;
        }
        struct records *records = WLY_AT(&by_event, at);
        records->reader = reader;
        records->event = event;
        *WLY_APPEND(&records->all) = record;
    }
    char *text = NULL;
    size_t bytes;
    FILE *out = by_event.count ? open_memstream(&text, &bytes) : NULL;
    for (size_t i = 0; i < by_event.count; i++) {
        if (out) {
            fputs(i ? ". " : "", out);
            write_event(out, &by_event.items[i]);
        }
        free(by_event.items[i].all.items);
    }
    if (out) {
        fclose(out);
    }
    free(by_event.items);
    return text;
}
