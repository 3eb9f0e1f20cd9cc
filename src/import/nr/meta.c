#include "import/nr/meta.h"

#include "base/bytes.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "import/json_parser.h"

#define MAX_META_BYTES (16U << 20)
#define PAIR_DEPTH 3

struct reading {
    struct wly_nr_meta *meta;
    struct wly_nr_saved *saved;
    int depth;
    uint32_t key;
    struct wly_bytes text;
    uint64_t pair[2];
    size_t items, indexes; /* of the innermost array: all, and those that are in `pair` */
};

static void on_begin(void *context, bool is_object)
{
    struct reading *reading = context;
    reading->depth++;
    reading->items = is_object;
    reading->indexes = 0;
}

static void on_end(void *context, bool is_object)
{
    struct reading *reading = context;
    if (reading->depth-- == PAIR_DEPTH && !is_object && reading->items == 2 &&
        reading->indexes == 2 && reading->key == wly_names_find(&reading->meta->texts, "pairs")) {
        *WLY_APPEND(&reading->saved->pairs) =
            (struct whylate_nr_pair){(int64_t)reading->pair[0], (int64_t)reading->pair[1]};
    }
}

static void on_part(void *context, const char *text, size_t bytes)
{
    struct reading *reading = context;
    wly_bytes_add(&reading->text, bytes ? text : "", bytes);
}

static void on_text(void *context, enum wly_json_kind kind, const char *text, size_t bytes)
{
    struct reading *reading = context;
    struct wly_nr_meta *meta = reading->meta;
    on_part(reading, text, bytes);
    wly_bytes_add_byte(&reading->text, 0);
    text = reading->text.items;
    uint64_t index;
    if (reading->depth == 1 && kind == WLY_JSON_KEY) {
        reading->key = wly_names_add(&meta->texts, text);
    } else if (reading->depth == 1) {
        wly_map_put(&meta->value_by_key, reading->key, 0, 1 + wly_names_add(&meta->texts, text));
    } else if (reading->items++ < 2 && wly_parse_u64(text, &index) && index <= WLY_NR_MAX_INDEX) {
        reading->pair[reading->indexes++] = index;
    }
    reading->text.count = 0;
}

int wly_nr_meta_read(struct wly_nr_meta *meta, struct wly_nr_saved *saved, const char *path,
                     struct whylate_error *error)
{
    static const struct wly_json_events events = {on_begin, on_end, on_part, on_text};
    struct wly_text *text = wly_text_open(path, error);
    if (!text) {
        return -1;
    }
    struct reading reading = {.meta = meta, .saved = saved};
    struct wly_json_parser *parser = wly_json_parser_new(&events, &reading);
    const char *at;
    size_t bytes;
    size_t all_bytes = 0;
    bool is_valid = true;
    int status = 0;
    while (is_valid && (status = wly_text_bytes(text, &at, &bytes, error)) > 0) {
        all_bytes += bytes;
        is_valid = all_bytes <= MAX_META_BYTES;
        for (const char *end = at + bytes; is_valid && at < end;) {
            is_valid = wly_json_parse(parser, &at, end);
        }
    }
    wly_json_parser_free(parser);
    wly_text_close(text);
    free(reading.text.items);
    if (status >= 0 && (!is_valid || reading.depth)) {
        return wly_fail(
            error, "%s: not the JSON of a meta file, or over 16 MiB; correct or remove it", path);
    }
    return status;
}

void wly_nr_meta_free(struct wly_nr_meta *meta)
{
    wly_names_free(&meta->texts);
    wly_map_free(&meta->value_by_key);
}

char *wly_nr_meta_text(const struct wly_nr_meta *meta, const char *key)
{
    uint64_t value = wly_map_get(&meta->value_by_key, wly_names_find(&meta->texts, key), 0);
    return value ? meta->texts.texts.items[value - 1] : (char *)"";
}
