/* yajl is no longer maintained, but no other packaged C parser streams within a document: json-c
 * needs twelve times a file's size in memory. See docs/performance.md. */
#include "import/json_walk.h"

#include <inttypes.h>
#include <yajl/yajl_parse.h>

#include "import/json_text.h"
#include "import/lines.h"

#define MAX_NESTING 1000 /* deeper counts as damage */
#define MAX_KEY_BYTES 128

struct walk {
    struct wly_source *source;
    const struct wly_json_walker *walker;
    void *context;
    yajl_handle yajl; /* NULL while looking for a place to go on */
    bool has_progressed, is_at_line_start;
    uint64_t line, skipped;

    int depth;      /* of the next value */
    int lost_depth; /* of a value that is passed over, with all that it holds; else 0 */
    char path[WLY_JSON_MAX_PATH_BYTES + MAX_KEY_BYTES + WLY_NUMBER_BYTES];
    size_t path_bytes[WLY_JSON_MAX_DEPTH + 1]; /* by depth */
    char key_texts[WLY_JSON_MAX_DEPTH + 1][MAX_KEY_BYTES];
    const char *keys[WLY_JSON_MAX_DEPTH + 1];
    uint64_t indexes[WLY_JSON_MAX_DEPTH + 1], counts[WLY_JSON_MAX_DEPTH + 1];
};

static struct wly_json_place place_of(struct walk *walk)
{
    int depth = walk->depth;
    walk->path[walk->path_bytes[depth]] = '\0';
    return (struct wly_json_place){.path = walk->path,
                                   .parent_bytes = depth ? walk->path_bytes[depth - 1] : 0,
                                   .key = walk->keys[depth],
                                   .index = walk->indexes[depth],
                                   .depth = depth,
                                   .keys = walk->keys,
                                   .indexes = walk->indexes};
}

/* Returns whether the value that begins is within the limits. */
static bool enter_value(struct walk *walk)
{
    int depth = walk->depth;
    walk->has_progressed = true;
    if (walk->lost_depth || !depth) {
        return !walk->lost_depth;
    }
    char *at = walk->path + walk->path_bytes[depth - 1];
    at = wly_put(at, ".", at > walk->path);
    walk->indexes[depth] = walk->keys[depth] ? 0 : walk->counts[depth]++;
    at = walk->keys[depth] ? stpcpy(at, walk->keys[depth]) : wly_put_u64(at, walk->indexes[depth]);
    walk->path_bytes[depth] = (size_t)(at - walk->path);
    return depth < WLY_JSON_MAX_DEPTH && walk->path_bytes[depth] <= WLY_JSON_MAX_PATH_BYTES;
}

static int on_number(void *context, const char *text, size_t bytes)
{
    struct walk *walk = context;
    if (enter_value(walk)) {
        struct wly_json_place place = place_of(walk);
        walk->walker->scalar(walk->context, &place, text, bytes);
    }
    return true;
}

static int on_string(void *walk, const unsigned char *text, size_t bytes)
{
    return on_number(walk, (const char *)text, bytes);
}

static int on_boolean(void *walk, int value)
{
    return on_number(walk, value ? "true" : "false", value ? strlen("true") : strlen("false"));
}

static int on_null(void *walk)
{
    return on_number(walk, "", 0);
}

static int on_key(void *context, const unsigned char *text, size_t bytes)
{
    struct walk *walk = context;
    walk->has_progressed = true;
    if (!walk->lost_depth) {
        char *key = walk->key_texts[walk->depth];
        *wly_put(key, text, WLY_MIN(bytes, MAX_KEY_BYTES - 1)) = '\0';
        walk->keys[walk->depth] = key;
    }
    return true;
}

static int begin_container(struct walk *walk, bool is_object)
{
    if (!enter_value(walk)) {
        walk->lost_depth = walk->lost_depth ? walk->lost_depth : walk->depth;
        return ++walk->depth < MAX_NESTING;
    }
    if (is_object) {
        struct wly_json_place place = place_of(walk);
        walk->walker->begin_object(walk->context, &place);
    }
    walk->depth++;
    walk->keys[walk->depth] = NULL;
    walk->counts[walk->depth] = 0;
    return true;
}

static int end_container(struct walk *walk, bool is_object)
{
    walk->depth--;
    if (walk->lost_depth) {
        walk->lost_depth = walk->depth == walk->lost_depth ? 0 : walk->lost_depth;
    } else if (is_object) {
        struct wly_json_place place = place_of(walk);
        walk->walker->end_object(walk->context, &place);
    }
    return true;
}

static int on_object_begin(void *walk)
{
    return begin_container(walk, true);
}

static int on_object_end(void *walk)
{
    return end_container(walk, true);
}

static int on_array_begin(void *walk)
{
    return begin_container(walk, false);
}

static int on_array_end(void *walk)
{
    return end_container(walk, false);
}

static void start_yajl(struct walk *walk)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object_begin,
        .yajl_map_key = on_key,
        .yajl_end_map = on_object_end,
        .yajl_start_array = on_array_begin,
        .yajl_end_array = on_array_end,
    };
    walk->yajl = yajl_alloc(&callbacks, NULL, walk);
    yajl_config(walk->yajl, yajl_dont_validate_strings, 1);
    yajl_config(walk->yajl, yajl_allow_comments, 1);
    yajl_config(walk->yajl, yajl_allow_multiple_values, 1);
    walk->depth = walk->lost_depth = 0;
}

static void give_up(struct walk *walk, const char *reason)
{
    if (++walk->skipped <= WLY_DAMAGE_REPORTS) {
        wly_source_warn(walk->source, "the text at line %" PRIu64 " is skipped: %s%s", walk->line,
                        reason,
                        walk->skipped == WLY_DAMAGE_REPORTS ? "; `info` counts the rest" : "");
    }
    walk->walker->damage(walk->context);
    yajl_free(walk->yajl);
    walk->yajl = NULL;
}

static bool parse(struct walk *walk, const char *at, const char *end)
{
    return yajl_parse(walk->yajl, (const unsigned char *)at, (size_t)(end - at)) == yajl_status_ok;
}

/* A line, or the part of one that a stretch holds. */
static void parse_line(struct walk *walk, const char *at, const char *end)
{
    bool may_restart = walk->is_at_line_start && (*at == '{' || (*at == '[' && walk->line == 2));
    if (walk->yajl && !parse(walk, at, end)) {
        /* A line that was cut short only shows at the first byte of the next. */
        may_restart &= yajl_get_bytes_consumed(walk->yajl) <= 1;
        walk->line -= may_restart;
        give_up(walk, "it is not valid JSON");
        walk->line += may_restart;
    }
    if (!walk->yajl && may_restart) {
        start_yajl(walk);
        if (!parse(walk, at, end)) {
            give_up(walk, "it is not valid JSON");
        }
    }
    walk->is_at_line_start = end[-1] == '\n';
    walk->line += walk->is_at_line_start;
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

int wly_json_walk(struct wly_source *source, const struct wly_json_walker *walker, void *context,
                  struct whylate_error *error)
{
    struct wly_json_text json = {.path = wly_source_path(source)};
    json.text = wly_text_open(json.path, error);
    if (!json.text) {
        return -1;
    }
    struct walk *walk = wly_allocate(1, sizeof *walk);
    walk->source = source;
    walk->walker = walker;
    walk->context = context;
    walk->line = 1;
    start_yajl(walk);
    const char *at;
    size_t bytes;
    int status;
    while ((status = wly_json_next_stretch(&json, walk->has_progressed || !walk->yajl, &at, &bytes,
                                           error)) > 0) {
        walk->has_progressed = false;
        for (const char *end = at + bytes, *next; at < end; at = next) {
            next = memchr(at, '\n', (size_t)(end - at));
            next = next ? next + 1 : end;
            parse_line(walk, at, next);
        }
    }
    if (status == 0 && wly_text_damage(json.text)) {
        wly_source_warn(source, "%s", wly_text_damage(json.text));
    }
    if (status == 0 && walk->yajl && walk->depth) {
        walk->line -= walk->is_at_line_start;
        give_up(walk, "the file is cut short there");
    }
    wly_source_set_count(source, "values_skipped", walk->skipped);
    if (walk->yajl) {
        yajl_free(walk->yajl);
    }
    free(walk);
    free(json.stretch.items);
    wly_text_close(json.text);
    return status;
}
