/* Reads the lines of a LatSeq log, sorts them, and gives them a window at a time. */
#include <ctype.h>

#include "base/decimal.h"
#include "base/error.h"
#include "import/latseq/clock.h"
#include "import/latseq/log.h"
#include "import/lines.h"

#define BROADCAST_RNTI 65535
#define MAX_LINE_BYTES 1000
#define WINDOW_LINES 65536U

/* The words of a line in the spool. */
enum line_word {
    WORD_NUMBER,
    WORD_SHAPE,
    WORD_IS_RAW, /* its time is in counter cycles */
    WORD_VALUES
};

struct wly_latseq_parser {
    struct wly_latseq_log *log;
    struct wly_lines lines;
    struct wly_names signatures; /* numbered like the shapes */
    struct wly_spool *spool;
    uint64_t line_count, raw_count;
    struct wly_latseq_clock clock;
};

/* A line's DATA. The signature is the line without its time and values. */
struct items {
    uint32_t count, group_count;
    const char *names[WLY_LATSEQ_MAX_ITEMS];
    size_t name_lengths[WLY_LATSEQ_MAX_ITEMS];
    uint8_t groups[WLY_LATSEQ_MAX_ITEMS];
    int64_t values[WLY_LATSEQ_MAX_ITEMS];
    char signature[MAX_LINE_BYTES + 8];
    size_t signature_length;
};

static void sign(struct items *items, const char *text, size_t length, char separator)
{
    memcpy(items->signature + items->signature_length, text, length);
    items->signature_length += length;
    items->signature[items->signature_length++] = separator;
}

static char *read_value(char *text, int64_t *value)
{
    if (text[0] == '0' && text[1] == 'x' && isxdigit((unsigned char)text[2])) {
        *value = (int64_t)strtoull(text, &text, 16);
        return text;
    }
    bool is_negative = *text == '-';
    uint64_t magnitude;
    text = wly_read_digits(text + is_negative, &magnitude);
    *value = (int64_t)(is_negative ? -magnitude : magnitude);
    return text;
}

static bool read_items(char *text, struct items *items)
{
    items->count = 0;
    items->group_count = 1;
    while (*text) {
        if (*text == ':' || *text == '.') {
            items->group_count += *text == ':';
            sign(items, "", 0, *text++);
            continue;
        }
        char *name = text;
        while (isalpha((unsigned char)*text) || *text == '_') {
            text++;
        }
        uint32_t item = items->count++;
        if (text == name || item == WLY_LATSEQ_MAX_ITEMS) {
            return false;
        }
        items->names[item] = name;
        items->name_lengths[item] = (size_t)(text - name);
        items->groups[item] = (uint8_t)WLY_MIN(items->group_count - 1, WLY_LATSEQ_LOCAL_ID);
        sign(items, name, items->name_lengths[item], '=');
        text = read_value(text, &items->values[item]);
        if (!text || (*text && *text != ':' && *text != '.')) {
            return false;
        }
    }
    return true;
}

static const char *keep(struct wly_latseq_log *log, const char *text, size_t length)
{
    uint32_t number = wly_names_add_bytes(&log->names, text, length);
    return log->names.texts.items[number];
}

/* Of a name that occurs twice, as in psn0.psn148, the last is the packet's. */
static int find_item(const struct wly_latseq_shape *shape, const char *name)
{
    int item = (int)shape->item_count - 1;
    while (item >= 0 && strcmp(shape->names[item], name) != 0) {
        item--;
    }
    return item;
}

static void add_shape(struct wly_latseq_log *log, char kind, const char *where,
                      const struct items *items)
{
    struct wly_latseq_shape *shape = WLY_APPEND(&log->shapes);
    const char *dashes = strstr(where, "--");
    shape->kind = kind;
    shape->where = keep(log, where, strlen(where));
    shape->from = dashes ? keep(log, where, (size_t)(dashes - where)) : shape->where;
    shape->to = dashes ? keep(log, dashes + 2, strlen(dashes + 2)) : shape->where;
    shape->item_count = items->count;
    for (uint32_t i = 0; i < items->count; i++) {
        shape->names[i] = keep(log, items->names[i], items->name_lengths[i]);
        shape->groups[i] = items->groups[i];
    }
    shape->len = find_item(shape, "len");
    shape->rnti = find_item(shape, "rnti");
    shape->lcid = find_item(shape, "lcid");
    shape->sn = find_item(shape, "sn");
    shape->so = find_item(shape, "so");
    shape->hqpid = find_item(shape, "hqpid");
    shape->hqround = find_item(shape, "hqround");
    shape->psn = find_item(shape, "psn");
    shape->rsn = find_item(shape, "rsn");
    shape->rso = find_item(shape, "rso");
    shape->rfi = find_item(shape, "rfi");
}

/* A last line without a line end can be well-formed and yet lack items that its probe writes. */
static bool is_cut_short(const struct wly_latseq_parser *parser, const struct items *items)
{
    if (!wly_text_line_is_open(parser->lines.text)) {
        return false;
    }
    bool begins_another = false;
    for (size_t i = 0; i < parser->signatures.texts.count; i++) {
        const char *known = parser->signatures.texts.items[i];
        if (strncmp(known, items->signature, items->signature_length) == 0) {
            if (!known[items->signature_length]) {
                return false;
            }
            begins_another = true;
        }
    }
    return begins_another;
}

static void add_line(struct wly_latseq_parser *parser, uint64_t time, bool is_raw, uint32_t shape,
                     const struct items *items)
{
    uint64_t words[WORD_VALUES + WLY_LATSEQ_MAX_ITEMS];
    words[WORD_NUMBER] = wly_text_line_number(parser->lines.text);
    words[WORD_SHAPE] = shape;
    words[WORD_IS_RAW] = is_raw;
    memcpy(&words[WORD_VALUES], items->values, items->count * sizeof *words);
    wly_spool_add(parser->spool, time, words, WORD_VALUES + items->count);
    parser->line_count++;
    parser->raw_count += is_raw;
}

static const char *add_clock_pair(struct wly_latseq_parser *parser, uint64_t time, bool is_raw,
                                  const char *data)
{
    struct wly_latseq_pair pair = {.cycles = time};
    const char *end = wly_decimal_read_ns(data, 9, &pair.wall_ns);
    /* Cut short, it would still be a number, and would tilt every time. */
    bool may_be_cut = wly_text_line_is_open(parser->lines.text) &&
                      (!strchr(data, '.') || strlen(strchr(data, '.')) < sizeof ".123456789" - 1);
    if (!end || *end || may_be_cut) {
        return "an S line must end in wall-clock seconds";
    }
    if (is_raw) {
        wly_latseq_clock_add(&parser->clock, pair);
    }
    return NULL;
}

/* Returns what is wrong with the line, or NULL. */
static const char *read_line(struct wly_latseq_parser *parser, char *rest)
{
    if (strlen(rest) > MAX_LINE_BYTES) {
        return "it is longer than 1,000 bytes";
    }
    char *time_text = wly_cut_word(&rest);
    char *kind = wly_cut_word(&rest);
    char *where = wly_cut_word(&rest);
    char *data = wly_cut_word(&rest);
    if (!*data || *wly_cut_word(&rest) || kind[1] || !strchr("DUIS", *kind)) {
        return "it is not TIME, then D, U, I or S, then WHERE and DATA";
    }
    uint64_t time;
    const char *end = wly_read_digits(time_text, &time);
    bool is_raw = end && !*end;
    end = end && *end == '.' ? wly_decimal_read_ns(time_text, 9, &time) : end;
    if (!end || *end) {
        return "its time is neither seconds with a decimal point nor counter cycles";
    }
    if (*kind == 'S') {
        return add_clock_pair(parser, time, is_raw, data);
    }

    struct items items;
    items.signature_length = 0;
    sign(&items, kind, 1, ' ');
    sign(&items, where, strlen(where), ' ');
    if (!read_items(data, &items) || is_cut_short(parser, &items)) {
        return "its data is not up to 31 items such as len66, between dots and colons";
    }
    if (*kind != 'I' && (items.group_count < 3 || !strstr(where, "--"))) {
        return "it lacks SOURCE--DESTINATION or PROPERTIES:GLOBAL IDS:LOCAL IDS";
    }
    uint32_t shape =
        wly_names_add_bytes(&parser->signatures, items.signature, items.signature_length);
    if (shape == parser->log->shapes.count) {
        add_shape(parser->log, *kind, where, &items);
    }
    add_line(parser, time, is_raw, shape, &items);
    return NULL;
}

/* Some versions write no line end after the list of points, so the first line is its tail. */
static char *line_in_comment(char *comment)
{
    char *kind = strstr(comment, " D ");
    kind = kind ? kind : strstr(comment, " U ");
    if (!kind || strncmp(comment, "#funcId", strlen("#funcId")) != 0) {
        return NULL;
    }
    char *time = kind;
    while (isdigit((unsigned char)time[-1]) ||
           (time[-1] == '.' && isdigit((unsigned char)time[-2]))) {
        time--;
    }
    return time < kind ? time : NULL;
}

static int read_lines(struct wly_latseq_parser *parser, struct whylate_error *error)
{
    const struct wly_latseq_log *log = parser->log;
    char *line;
    int status;
    while ((status = wly_lines_next(&parser->lines, &line, error)) > 0) {
        line = *line == '#' ? line_in_comment(line) : line;
        const char *problem = line ? read_line(parser, line) : NULL;
        if (problem) {
            wly_lines_damaged(&parser->lines, problem);
        }
        if (log->shapes.count > WLY_LATSEQ_MAX_SHAPES) {
            return wly_fail(error,
                            "%s: it has more than 1,024 kinds of line; keep what varies out of the "
                            "names of points and items",
                            wly_source_path(log->source));
        }
        if (parser->line_count > WLY_LATSEQ_MAX_LINES) {
            return wly_fail(error, "%s: it has more than 100,000,000 lines; split it",
                            wly_source_path(log->source));
        }
    }
    return status;
}

int wly_latseq_parse(struct wly_latseq_log *log, struct whylate_error *error)
{
    struct wly_latseq_parser *parser = log->parser = wly_allocate(1, sizeof *parser);
    parser->log = log;
    parser->spool = wly_spool_new(log->source);
    if (wly_lines_open(&parser->lines, log->source, NULL, error) < 0 ||
        read_lines(parser, error) < 0) {
        return -1;
    }
    wly_source_set_count(log->source, "lines_read", parser->lines.count);
    /* Most lines decide whether times are cycles; one that differs has lost its beginning. */
    if (parser->raw_count * 2 > parser->line_count &&
        wly_latseq_clock_settle(&parser->clock, log->source, error) < 0) {
        return -1;
    }
    return wly_spool_rewind(parser->spool, error);
}

static void append_line(struct wly_latseq_log *log, struct wly_latseq_line line, const void *values)
{
    const struct wly_latseq_shape *shape = &log->shapes.items[line.shape];
    WLY_RESERVE(&log->values, log->values.count + WLY_LATSEQ_MAX_ITEMS);
    int64_t *kept = &log->values.items[log->values.count];
    memcpy(kept, values, shape->item_count * sizeof *kept);
    *WLY_APPEND(&log->lines) = (struct wly_latseq_line){
        .time_ns = line.time_ns,
        .number = line.number,
        .first_value = (uint32_t)log->values.count,
        .shape = line.shape,
        .is_broadcast = shape->rnti >= 0 && kept[shape->rnti] == BROADCAST_RNTI,
        .taken_from = WLY_LATSEQ_NONE,
    };
    log->values.count += shape->item_count;
}

static void append_item(struct wly_latseq_parser *parser, const struct wly_spool_item *item)
{
    struct wly_latseq_line line = {
        .time_ns = item->key,
        .number = (uint32_t)item->words[WORD_NUMBER],
        .shape = (uint16_t)item->words[WORD_SHAPE],
    };
    bool is_raw = parser->clock.rate_cycles > 0;
    if (item->words[WORD_IS_RAW] != is_raw ||
        (is_raw && !wly_latseq_clock_convert(&parser->clock, &line.time_ns))) {
        wly_lines_damaged_at(&parser->lines, line.number,
                             "its time is not on the clock of the other lines");
    } else {
        append_line(parser->log, line, &item->words[WORD_VALUES]);
    }
}

static int compare_by_depth(const void *left, const void *right, void *context)
{
    const struct wly_latseq_log *log = context;
    const struct wly_latseq_line *a = left;
    const struct wly_latseq_line *b = right;
    int order = WLY_COMPARE(log->shapes.items[a->shape].depth, log->shapes.items[b->shape].depth);
    return order ? order : WLY_COMPARE(a->number, b->number);
}

/* NR logs are cut to microseconds and then sorted as text, so the lines of one time are in the
 * order of the alphabet. They are put in that of the stack. */
static void order_ties(struct wly_latseq_log *log)
{
    bool is_nr = false;
    for (size_t i = 0; i < log->shapes.count; i++) {
        is_nr |= log->shapes.items[i].hqpid >= 0 || log->shapes.items[i].so >= 0;
    }
    struct wly_latseq_line *lines = log->lines.items;
    for (size_t first = 0, end = 0; is_nr && first < log->lines.count; first = end) {
        while (end < log->lines.count && lines[end].time_ns == lines[first].time_ns) {
            end++;
        }
        if (end - first > 1) {
            qsort_r(&lines[first], end - first, sizeof *lines, compare_by_depth, log);
        }
    }
}

int wly_latseq_move_window(struct wly_latseq_log *log, struct whylate_error *error)
{
    size_t old_count = log->lines.count;
    int64_t *old_values = log->values.items;
    log->lines.count = 0;
    memset(&log->values, 0, sizeof log->values);
    for (size_t i = 0; i < old_count; i++) {
        struct wly_latseq_line line = log->lines.items[i];
        if (line.is_open) {
            append_line(log, line, &old_values[line.first_value]);
        }
    }
    free(old_values);
    /* Open lines are joined again, so time stays linear only if more are new. */
    size_t wanted = log->lines.count + WLY_MAX(WINDOW_LINES, 2 * log->lines.count);
    struct wly_spool_item item;
    int status = 1;
    while (log->lines.count < wanted &&
           (status = wly_spool_next(log->parser->spool, &item, error)) > 0) {
        append_item(log->parser, &item);
    }
    order_ties(log);
    log->is_at_end = status == 0;
    wly_source_set_count(log->source, "lines_skipped", log->parser->lines.damaged);
    return status < 0 ? -1 : 0;
}

void wly_latseq_free(struct wly_latseq_log *log)
{
    wly_lines_close(&log->parser->lines);
    wly_names_free(&log->parser->signatures);
    wly_spool_free(log->parser->spool);
    free(log->parser);
    wly_names_free(&log->names);
    free(log->shapes.items);
    free(log->lines.items);
    free(log->values.items);
}
