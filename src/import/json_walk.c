#include "import/json_walk.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/bytes.h"
#include "base/text.h"
#include "import/lines.h"

#define MAX_KEY_BYTES 128
#define ESCAPE_BYTES 6       /* \ud83d */
#define LONG_REST_BYTES 4096 /* more than the rest of one record */

struct wly_json_walk {
    struct wly_source *source;
    const struct wly_json_walker *walker;
    void *context;
    struct wly_json_parser *parser;

    const char *counted, *end; /* in the stretch at hand: what `line` and `column` describe */
    const char *latest_key;    /* which tells roughly where the parser is */
    uint64_t line, column;
    uint64_t item_column; /* of the outermost array's first item, if that is an object */

    bool is_lost;  /* looking for a place to go on */
    bool is_quiet; /* a fault now belongs to damage that has been counted */
    bool has_restarted, has_begun;
    uint64_t skipped, lost_bytes;
    const char *word_left; /* of NaN or Infinity, or NULL */
    bool is_muted;         /* while the parser is put back in its place */

    char text[WLY_JSON_MAX_TEXT_BYTES + 1]; /* that comes in parts */
    size_t text_bytes;
    bool after_key, after_object;
    bool is_object[WLY_JSON_MAX_NESTING]; /* of those that are open */

    int depth;      /* of the next value */
    int lost_depth; /* of a value that is passed over, with all that it holds; else 0 */
    char path[WLY_JSON_MAX_PATH_BYTES + MAX_KEY_BYTES + WLY_NUMBER_BYTES];
    size_t path_bytes[WLY_JSON_MAX_DEPTH + 1]; /* by depth */
    char key_texts[WLY_JSON_MAX_DEPTH + 1][MAX_KEY_BYTES];
    size_t key_bytes[WLY_JSON_MAX_DEPTH + 1];
    const char *keys[WLY_JSON_MAX_DEPTH + 1];
    uint64_t indexes[WLY_JSON_MAX_DEPTH + 1], counts[WLY_JSON_MAX_DEPTH + 1];
};

/* Positions are only needed for damage, so lines are counted on demand, and always forward. */
static void count_up_to(struct wly_json_walk *walk, const char *place)
{
    while (walk->counted < place) {
        const char *end = memchr(walk->counted, '\n', (size_t)(place - walk->counted));
        walk->line += end != NULL;
        walk->column = end ? 1 : walk->column + (uint64_t)(place - walk->counted);
        walk->counted = end ? end + 1 : place;
    }
}

static struct wly_json_place place_of(struct wly_json_walk *walk)
{
    int depth = walk->depth;
    walk->path[walk->path_bytes[depth]] = '\0';
    return (struct wly_json_place){.path = walk->path,
                                   .parent_bytes = depth ? walk->path_bytes[depth - 1] : 0,
                                   .key = walk->keys[depth],
                                   .index = walk->indexes[depth],
                                   .depth = depth,
                                   .keys = walk->keys,
                                   .indexes = walk->indexes,
                                   .walk = walk};
}

/* Returns whether the value that begins is within the limits. */
static bool enter_value(struct wly_json_walk *walk)
{
    int depth = walk->depth;
    walk->after_key = walk->after_object = false;
    if (walk->lost_depth || !depth) {
        return !walk->lost_depth;
    }
    char *at = walk->path + walk->path_bytes[depth - 1];
    at = wly_put(at, ".", at > walk->path);
    walk->indexes[depth] = walk->keys[depth] ? 0 : walk->counts[depth]++;
    at = walk->keys[depth] ? wly_put(at, walk->keys[depth], walk->key_bytes[depth])
                           : wly_put_u64(at, walk->indexes[depth]);
    walk->path_bytes[depth] = (size_t)(at - walk->path);
    return depth < WLY_JSON_MAX_DEPTH && walk->path_bytes[depth] <= WLY_JSON_MAX_PATH_BYTES;
}

static void on_part(void *context, const char *text, size_t bytes)
{
    struct wly_json_walk *walk = context;
    bytes = WLY_MIN(bytes, sizeof walk->text - walk->text_bytes);
    if (bytes) {
        memcpy(walk->text + walk->text_bytes, text, bytes);
        walk->text_bytes += bytes;
    }
}

static void take_key(struct wly_json_walk *walk, const char *text, size_t bytes)
{
    walk->after_key = true;
    if ((uintptr_t)text - (uintptr_t)walk->counted < (size_t)(walk->end - walk->counted)) {
        walk->latest_key = text;
    }
    if (!walk->lost_depth) {
        char *key = walk->key_texts[walk->depth];
        walk->key_bytes[walk->depth] = WLY_MIN(bytes, MAX_KEY_BYTES - 1);
        *wly_put(key, text, walk->key_bytes[walk->depth]) = '\0';
        walk->keys[walk->depth] = key;
    }
}

static void on_text(void *context, enum wly_json_kind kind, const char *text, size_t bytes)
{
    struct wly_json_walk *walk = context;
    if (walk->is_muted) {
        return;
    }
    if (walk->text_bytes || !bytes) {
        on_part(walk, text, bytes);
        text = walk->text;
        bytes = walk->text_bytes;
        walk->text_bytes = 0;
    }
    if (bytes > WLY_JSON_MAX_TEXT_BYTES) {
        for (bytes = WLY_JSON_MAX_TEXT_BYTES; bytes && (text[bytes] & 0xC0) == 0x80;) {
            bytes--;
        }
    }
    if (kind == WLY_JSON_KEY) {
        take_key(walk, text, bytes);
    } else if (enter_value(walk)) {
        struct wly_json_place place = place_of(walk);
        place.kind = kind;
        walk->walker->scalar(walk->context, &place, text, bytes);
    }
}

static void on_begin(void *context, bool is_object)
{
    struct wly_json_walk *walk = context;
    if (walk->is_muted) {
        return;
    }
    walk->is_object[walk->depth] = is_object;
    if (!enter_value(walk)) {
        walk->lost_depth = walk->lost_depth ? walk->lost_depth : walk->depth;
        walk->depth++;
        return;
    }
    if (is_object) {
        struct wly_json_place place = place_of(walk);
        walk->walker->begin_object(walk->context, &place);
    }
    walk->depth++;
    walk->keys[walk->depth] = NULL;
    walk->counts[walk->depth] = 0;
}

static void on_end(void *context, bool is_object)
{
    struct wly_json_walk *walk = context;
    walk->depth--;
    walk->after_object = is_object;
    walk->has_begun |= is_object;
    if (walk->lost_depth) {
        walk->lost_depth = walk->depth == walk->lost_depth ? 0 : walk->lost_depth;
    } else if (is_object) {
        struct wly_json_place place = place_of(walk);
        walk->walker->end_object(walk->context, &place);
    }
}

static void report(struct wly_json_walk *walk, bool is_line_end, const char *reason)
{
    char where[32] = "at its end";
    if (!is_line_end) {
        snprintf(where, sizeof where, "column %" PRIu64, walk->column);
    }
    if (++walk->skipped <= WLY_DAMAGE_REPORTS) {
        wly_source_warn(walk->source, "the text at line %" PRIu64 ", %s is skipped: %s%s",
                        walk->line - is_line_end, where, reason,
                        walk->skipped == WLY_DAMAGE_REPORTS ? "; `info` counts the rest" : "");
    }
}

void wly_json_skip(const struct wly_json_place *place, const char *reason)
{
    count_up_to(place->walk, place->walk->latest_key);
    report(place->walk, false, reason);
}

static void give_up(struct wly_json_walk *walk, const char *at, const char *reason)
{
    count_up_to(walk, at);
    if (!walk->is_quiet) {
        /* A line that was cut short only shows at the first byte of the next. */
        report(walk, walk->depth && walk->column == 1 && (at == walk->end || *at == '{'), reason);
    }
    walk->walker->damage(walk->context);
    wly_json_parser_reset(walk->parser);
    walk->is_lost = walk->is_quiet = true;
    walk->after_key = walk->after_object = false;
    walk->depth = walk->lost_depth = 0;
    walk->text_bytes = walk->lost_bytes = 0;
    walk->word_left = NULL;
}

static void feed(struct wly_json_walk *walk, const char *text)
{
    wly_json_parse(walk->parser, &text, text + strlen(text));
}

/* A parser cannot go on behind a fault, so it begins again with a text that leads to the same
 * place: {"":[{"": within {"spans":[1, {"a":. There it is given `value`, or a key's opening quote.
 */
static void put_back(struct wly_json_walk *walk, const char *value)
{
    wly_json_parser_reset(walk->parser);
    walk->is_muted = true;
    for (int depth = 0; depth < walk->depth; depth++) {
        bool is_at_key = depth + 1 == walk->depth && !walk->after_key;
        feed(walk, !walk->is_object[depth] ? "[" : is_at_key ? "{" : "{\"\":");
    }
    feed(walk, value);
    walk->is_muted = false;
}

/* Mends what writers do on purpose, or what loses nothing. Returns where to go on, or NULL. */
static const char *forgive(struct wly_json_walk *walk, const char *start, const char *fault)
{
    /* Half a surrogate pair, as where a program has cut a text. The fault lies in or behind it. */
    for (const char *at = fault - WLY_MIN(fault - start, ESCAPE_BYTES + 2);
         at < fault && at + ESCAPE_BYTES <= walk->end; at++) {
        if (strncasecmp(at, "\\ud", 3) == 0 && at[3] >= '8') {
            on_part(walk, "\xEF\xBF\xBD", 3);
            put_back(walk, "\"");
            return at + ESCAPE_BYTES;
        }
    }
    if (!walk->depth || fault == walk->end) {
        return NULL;
    }
    bool is_in_array = !walk->is_object[walk->depth - 1];
    if ((*fault == 'N' || *fault == 'I') && (is_in_array || walk->after_key)) {
        walk->word_left = *fault == 'N' ? "NaN" : "Infinity";
        return fault;
    }
    /* A comma too few or too many between objects. At a line's start, it is rather a torn line. */
    count_up_to(walk, fault);
    bool is_torn = walk->column == 1 && walk->is_object[0] && !walk->walker->takes_events;
    if (is_in_array && walk->after_object && !walk->text_bytes && !is_torn &&
        (*fault == ',' || (*fault == '{' && walk->depth < WLY_JSON_MAX_NESTING))) {
        put_back(walk, "");
        return fault + (*fault == ',');
    }
    return NULL;
}

static const char *finish_word(struct wly_json_walk *walk, const char *at)
{
    if (*at != *walk->word_left) {
        give_up(walk, at, "it is not valid JSON");
        return at;
    }
    if (!*++walk->word_left) {
        walk->word_left = NULL;
        walk->text_bytes = 0; /* a minus */
        put_back(walk, "null");
        on_text(walk, WLY_JSON_NULL, "", 0);
    }
    return at + 1;
}

static const char *find_restart(struct wly_json_walk *walk, const char *at)
{
    for (; at < walk->end; at++, walk->lost_bytes++) {
        if (*at != '{' && (*at != '[' || walk->has_begun)) {
            continue;
        }
        count_up_to(walk, at);
        bool is_in_line = walk->column == 1 || (*at == '{' && walk->column == walk->item_column);
        if (is_in_line || (*at == '{' && walk->walker->takes_events)) {
            walk->is_lost = false;
            walk->is_quiet = !is_in_line;
            walk->has_restarted = true;
            break;
        }
    }
    return at;
}

/* Between outermost values. Returns the place of the next, or of what is none. */
static const char *pass_gap(struct wly_json_walk *walk, const char *at)
{
    while (at < walk->end && (*at == ',' || *at == ' ' || *at == '\t' || *at == '\n')) {
        at++;
    }
    if (at == walk->end || *at == '/') {
        return at;
    }
    if (*at != '{' && *at != '[') {
        /* This may close the array that was open before some damage. */
        walk->is_quiet |= *at == ']' && (walk->has_restarted || walk->walker->takes_events);
        give_up(walk, at, "it is not valid JSON");
        return at;
    }
    walk->is_quiet &= !walk->after_object;
    if (*at == '[' && !walk->item_column) {
        const char *item = memchr(at, '{', (size_t)(walk->end - at));
        const char *line_end = item ? memrchr(at, '\n', (size_t)(item - at)) : NULL;
        walk->item_column = line_end ? (uint64_t)(item - line_end) : 1;
    }
    return at;
}

static const char *step(struct wly_json_walk *walk, const char *at)
{
    if (walk->is_lost) {
        return find_restart(walk, at);
    }
    if (walk->word_left) {
        return finish_word(walk, at);
    }
    at = walk->depth ? at : pass_gap(walk, at);
    const char *start = at;
    if (walk->is_lost || at == walk->end || wly_json_parse(walk->parser, &at, walk->end)) {
        return at;
    }
    const char *next = forgive(walk, start, at);
    if (next) {
        return next;
    }
    give_up(walk, at,
            walk->depth >= WLY_JSON_MAX_NESTING ? "it nests 1,000 deep" : "it is not valid JSON");
    return at;
}

const char *wly_json_start(const char *head)
{
    for (int line = 0; line < 2; line++, head = strchrnul(head, '\n')) {
        head += strspn(head, " \t\n");
        const char *next = head + (*head != '\0');
        next += strspn(next, " \t\n");
        /* A log's lines may begin with "[" too, and a table's with a "{" of some id. */
        if ((*head == '{' && (!line || *next == '"')) ||
            (*head == '[' && *next && strchr("{[]", *next))) {
            return head;
        }
    }
    return NULL;
}

static void report_end(struct wly_json_walk *walk, const struct wly_text *text)
{
    bool takes_events = walk->walker->takes_events;
    if (wly_text_damage(text)) {
        wly_source_warn(walk->source, "%s", wly_text_damage(text));
    }
    if (walk->is_lost && walk->lost_bytes > LONG_REST_BYTES && !takes_events) {
        wly_source_warn(walk->source,
                        "nothing can be read of the %" PRIu64 " bytes behind the last damage; mend "
                        "that place",
                        walk->lost_bytes);
    }
    if (walk->depth > (takes_events && !walk->is_object[0])) {
        walk->is_quiet = false;
        give_up(walk, walk->end, "the file is cut short there");
    }
    wly_source_set_count(walk->source, takes_events ? "events_skipped" : "values_skipped",
                         walk->skipped);
}

int wly_json_walk(struct wly_source *source, const struct wly_json_walker *walker, void *context,
                  struct whylate_error *error)
{
    static const struct wly_json_events events = {on_begin, on_end, on_part, on_text};
    struct wly_text *text = wly_text_open(wly_source_path(source), error);
    if (!text) {
        return -1;
    }
    struct wly_json_walk *walk = wly_allocate(1, sizeof *walk);
    walk->source = source;
    walk->walker = walker;
    walk->context = context;
    walk->parser = wly_json_parser_new(&events, walk);
    walk->line = walk->column = 1;
    const char *at;
    size_t bytes;
    int status;
    while ((status = wly_text_bytes(text, &at, &bytes, error)) > 0) {
        walk->counted = walk->latest_key = at;
        for (walk->end = at + bytes; at < walk->end;) {
            at = step(walk, at);
        }
        count_up_to(walk, walk->end);
    }
    if (status == 0) {
        report_end(walk, text);
    }
    wly_json_parser_free(walk->parser);
    free(walk);
    wly_text_close(text);
    return status;
}
