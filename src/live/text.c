/* The text consumer: one line for each record, whole or as a template lays it out. */
#include <inttypes.h>

#include <whylate/builtin.h>

#include "base/bytes.h"
#include "base/error.h"
#include "base/harmless.h"
#include "base/output.h"
#include "format/exact_clock.h"
#include "stream/record_columns.h"
#include "stream/selection.h"

#define MAX_PIECES 64

/* What a template can name besides fields and a filter's subjects. */
enum extra_subject {
    SUBJECT_TIME = WLY_SUBJECT_ABSENT - 3,
    SUBJECT_STREAM,
    SUBJECT_EVENT
};

/* Literal text, then a placeholder unless `name` is NULL. */
struct piece {
    struct wly_bytes literal;
    char *name;
    bool is_hexadecimal;
    bool is_found;
};

struct subjects {
    int of_piece[MAX_PIECES];
};

struct text {
    struct wly_output *output;
    const struct whylate_reader *reader;
    struct wly_bytes lines;
    uint64_t line_count, limit;
    WLY_ARRAY(struct piece) pieces;
    WLY_ARRAY(struct subjects) subjects; /* by event */
    struct wly_texts warnings;
};

static int parse_template(struct text *text, const char *line, struct whylate_error *error)
{
    struct piece *piece = WLY_APPEND(&text->pieces);
    for (const char *at = line; *at; at++) {
        bool is_doubled = (*at == '{' || *at == '}') && at[1] == *at;
        if (*at != '{' || is_doubled) {
            wly_bytes_add_byte(&piece->literal, (unsigned char)*at);
            at += is_doubled;
            continue;
        }
        size_t length = strcspn(++at, ":{}");
        piece->name = wly_format_text("%.*s", (int)length, at);
        piece->is_hexadecimal = strncmp(at + length, ":x", 2) == 0;
        at += length + (piece->is_hexadecimal ? 2 : 0);
        if (*at != '}' || length == 0 || text->pieces.count == MAX_PIECES) {
            return wly_fail(error,
                            "line \"%.200s\": write a placeholder as {field} or {field:x}, at most "
                            "63 of them, and a brace as {{",
                            line);
        }
        piece = WLY_APPEND(&text->pieces);
    }
    return 0;
}

static int begin(void *state, struct whylate_reader *reader, struct whylate_error *error)
{
    (void)error;
    ((struct text *)state)->reader = reader;
    return 0;
}

static int subject_named(const struct whylate_event *event, const char *name)
{
    static const char *const extras[] = {"time", "stream", "event"};
    int subject = wly_subject_named(event, name);
    for (size_t i = 0; subject == WLY_SUBJECT_ABSENT && i < WLY_COUNT_OF(extras); i++) {
        subject = strcmp(name, extras[i]) == 0 ? SUBJECT_TIME + (int)i : subject;
    }
    return subject;
}

static int meet_event(void *state, uint32_t number, const struct whylate_event *event,
                      struct whylate_error *error)
{
    (void)error;
    struct text *text = state;
    for (size_t i = 0; i + 1 < text->pieces.count; i++) {
        int subject = subject_named(event, text->pieces.items[i].name);
        WLY_AT(&text->subjects, number)->of_piece[i] = subject;
        text->pieces.items[i].is_found |= subject != WLY_SUBJECT_ABSENT;
    }
    return 0;
}

static void add_escaped(struct wly_bytes *line, const char *text, bool is_quoted)
{
    char *at = wly_bytes_room(line, strlen(text) * strlen("\\x00") + 2);
    at = wly_put(at, "\"", is_quoted);
    while (*text) {
        int length = wly_harmless_length(text);
        if (length == 0) {
            at += sprintf(at, "\\x%02x", (unsigned char)*text++);
            continue;
        }
        if (is_quoted && (*text == '"' || *text == '\\')) {
            *at++ = '\\';
        }
        while (length--) {
            *at++ = *text++;
        }
    }
    wly_bytes_end_at(line, wly_put(at, "\"", is_quoted));
}

/* In quotes if it would not read as one word. */
static void add_word(struct wly_bytes *line, const char *text)
{
    add_escaped(line, text, !*text || strpbrk(text, " \"\\="));
}

static void add_u64(struct wly_bytes *line, uint64_t value)
{
    wly_bytes_end_at(line, wly_put_u64(wly_bytes_room(line, WLY_NUMBER_BYTES), value));
}

static void add_seconds(struct wly_bytes *line, uint64_t ns)
{
    add_u64(line, ns / WLY_NS_PER_SECOND);
    /* The leading 1 keeps the zeros, and gives way to the point. */
    add_u64(line, WLY_NS_PER_SECOND + ns % WLY_NS_PER_SECOND);
    line->items[line->count - strlen(".000000000")] = '.';
}

static void add_value(struct wly_bytes *line, const struct whylate_event *event,
                      const struct whylate_record *record, int index)
{
    const struct whylate_field *field = &event->fields[index];
    uint64_t word = record->values[index];
    size_t length;
    const char *label = field->type == WHYLATE_TYPE_ENUM
                            ? whylate_field_label(field, (int64_t)word, &length)
                            : NULL;
    char *at = wly_bytes_room(line, WLY_NUMBER_BYTES);
    if (label) {
        char terminated[256] = "";
        add_word(line, strncat(terminated, label, WLY_MIN(length, sizeof terminated - 1)));
    } else if (field->type == WHYLATE_TYPE_TEXT) {
        add_word(line, whylate_record_text(record, index));
    } else if (field->type == WHYLATE_TYPE_F64) {
        wly_bytes_end_at(line, wly_put_f64(at, whylate_record_f64(record, index)));
    } else if (field->type == WHYLATE_TYPE_U64) {
        wly_bytes_end_at(line, wly_put_u64(at, word));
    } else {
        wly_bytes_end_at(line, wly_put_i64(at, (int64_t)word));
    }
}

static void add_flags(struct wly_bytes *line, const struct whylate_event *event, uint32_t flags)
{
    if (event->kind == WHYLATE_KIND_DROP || event->kind == WHYLATE_KIND_DISCARD) {
        wly_bytes_add_text(line, event->kind == WHYLATE_KIND_DROP ? " [drop]" : " [discard]");
    }
    for (size_t bit = 0; flags >> bit && bit < WLY_RECORD_FLAG_COUNT; bit++) {
        if (flags >> bit & 1) {
            wly_bytes_add_text(line, " [");
            wly_bytes_add_text(line, wly_record_flag_names[bit]);
            wly_bytes_add_byte(line, ']');
        }
    }
}

static void add_whole_record(struct text *text, const struct whylate_record *record)
{
    struct wly_bytes *line = &text->lines;
    const struct whylate_event *event = whylate_reader_event(text->reader, record->event);
    const struct whylate_stream_info *stream = whylate_reader_stream(text->reader, record->stream);
    add_seconds(line, record->time_ns);
    wly_bytes_add_byte(line, ' ');
    add_word(line, stream->role);
    wly_bytes_add_byte(line, ' ');
    add_word(line, event->name);
    if (record->event != WHYLATE_EVENT_LOSS) {
        char digits[WHYLATE_ID_TEXT_BYTES];
        wly_bytes_add_text(line, " id=");
        add_word(line, whylate_reader_id_text(text->reader, record->id, digits));
        if (stream->clock) {
            wly_bytes_add_text(line, " ticks=");
            add_u64(line, record->ticks);
        }
    }
    for (uint32_t i = 0; i < event->field_count; i++) {
        wly_bytes_add_byte(line, ' ');
        add_word(line, event->fields[i].name);
        wly_bytes_add_byte(line, '=');
        add_value(line, event, record, (int)i);
    }
    add_flags(line, event, record->flags);
}

static void add_placeholder(struct text *text, const struct piece *piece, int subject,
                            const struct whylate_record *record)
{
    struct wly_bytes *line = &text->lines;
    const struct whylate_event *event = whylate_reader_event(text->reader, record->event);
    enum whylate_type type = subject >= 0 ? event->fields[subject].type : WHYLATE_TYPE_U64;
    struct wly_filtered_record filtered = wly_filtered(record);
    char digits[WHYLATE_ID_TEXT_BYTES];
    if (subject == WLY_SUBJECT_ABSENT) {
        wly_bytes_add_byte(line, '-');
    } else if (subject == SUBJECT_TIME) {
        add_seconds(line, record->time_ns);
    } else if (subject == SUBJECT_STREAM) {
        add_escaped(line, whylate_reader_stream(text->reader, record->stream)->role, false);
    } else if (subject == SUBJECT_EVENT) {
        add_escaped(line, event->name, false);
    } else if (type == WHYLATE_TYPE_TEXT) {
        add_escaped(line, whylate_record_text(record, subject), false);
    } else if (piece->is_hexadecimal && type != WHYLATE_TYPE_F64) {
        snprintf(digits, sizeof digits, "%" PRIx64, wly_subject_word(subject, &filtered));
        wly_bytes_add_text(line, digits);
    } else if (subject == WLY_SUBJECT_ID) {
        add_escaped(line, whylate_reader_id_text(text->reader, record->id, digits), false);
    } else if (subject < 0) {
        add_u64(line, wly_subject_word(subject, &filtered));
    } else {
        add_value(line, event, record, subject);
    }
}

static void add_line(struct text *text, const struct whylate_record *record)
{
    /* A gap is never dressed up as a record. */
    bool is_whole = text->pieces.count == 0 || record->event == WHYLATE_EVENT_LOSS;
    if (is_whole) {
        add_whole_record(text, record);
    }
    for (size_t i = 0; !is_whole && i < text->pieces.count; i++) {
        const struct piece *piece = &text->pieces.items[i];
        wly_bytes_add(&text->lines, piece->literal.items, piece->literal.count);
        if (piece->name) {
            add_placeholder(text, piece, text->subjects.items[record->event].of_piece[i], record);
        }
    }
    wly_bytes_add_byte(&text->lines, '\n');
}

static int print_batch(void *state, const struct whylate_batch *batch, struct whylate_error *error)
{
    struct text *text = state;
    text->lines.count = 0;
    for (size_t i = 0; i < batch->count && text->line_count < text->limit; i++) {
        add_line(text, &batch->records[i]);
        text->line_count++;
    }
    if (text->lines.count > 0) {
        FILE *file = wly_output_file(text->output);
        fwrite(text->lines.items, 1, text->lines.count, file);
        if (whylate_reader_is_live(text->reader) && wly_output_is_direct(text->output)) {
            fflush(file);
        }
    }
    if (wly_output_check(text->output, error) < 0) {
        return -1;
    }
    return text->line_count < text->limit ? 0 : WHYLATE_CONSUMER_SKIP;
}

static int finish(void *state, struct whylate_error *error)
{
    struct text *text = state;
    for (size_t i = 0; text->line_count > 0 && i + 1 < text->pieces.count; i++) {
        if (!text->pieces.items[i].is_found) {
            wly_texts_take(&text->warnings,
                           wly_format_text("no chosen event has the field \"%s\"; `whylate schema` "
                                           "lists them",
                                           text->pieces.items[i].name));
        }
    }
    if (text->line_count == 0) {
        bool is_empty = !wly_has_records(text->reader);
        wly_texts_take(&text->warnings,
                       wly_copy_text(is_empty ? "the input holds no record; was recording on?"
                                              : "no record matched; try without the filters"));
    }
    struct wly_output *output = text->output;
    text->output = NULL;
    return wly_output_commit(output, error);
}

static const char *warning(void *state, size_t index)
{
    return wly_texts_at(&((struct text *)state)->warnings, index);
}

static void free_text(void *state)
{
    struct text *text = state;
    wly_output_discard(text->output);
    for (size_t i = 0; i < text->pieces.count; i++) {
        free(text->pieces.items[i].literal.items);
        free(text->pieces.items[i].name);
    }
    free(text->pieces.items);
    free(text->subjects.items);
    free(text->lines.items);
    wly_texts_free(&text->warnings);
    free(text);
}

int whylate_text_consumer(struct whylate_consumer *consumer, const char *path,
                          const struct whylate_text_options *options, struct whylate_error *error)
{
    struct text *text = wly_allocate(1, sizeof *text);
    text->limit = options && options->limit ? options->limit : UINT64_MAX;
    if (!options || !options->line || parse_template(text, options->line, error) == 0) {
        text->output = wly_output_open(path, error);
    }
    if (!text->output) {
        free_text(text);
        return -1;
    }
    *consumer = (struct whylate_consumer){.name = "text",
                                          .state = text,
                                          .begin = begin,
                                          .event = meet_event,
                                          .batch = print_batch,
                                          .finish = finish,
                                          .warning = warning,
                                          .free = free_text};
    return 0;
}
