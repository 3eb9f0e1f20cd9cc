#include "import/json_text.h"

#include <inttypes.h>

#include "base/error.h"

#define MAX_VALUE_BYTES (128U << 20)

static char *skip_string(struct wly_json_text *json, char *at, const char *end)
{
    for (; at < end; at++) {
        /* No string holds a line end, so damage misleads this for one line at most. */
        if (*at == '\n' || (*at == '"' && !json->after_backslash)) {
            json->in_string = json->after_backslash = false;
            return at + 1;
        }
        json->after_backslash = *at == '\\' && !json->after_backslash;
    }
    return at;
}

/* Outside strings, JSON has no capital N or I. */
static void blank_non_numbers(struct wly_json_text *json, char *start, char *end)
{
    for (char *at = start; at < end;) {
        if (json->in_string) {
            at = skip_string(json, at, end);
        } else if (json->word_bytes_left) {
            bool is_letter = *at >= 'A' && *at <= 'z';
            json->word_bytes_left = is_letter ? json->word_bytes_left - 1 : 0;
            *at = !is_letter ? *at : json->word_bytes_left ? ' ' : ']';
            at += is_letter;
        } else if (*at == 'N' || *at == 'I') {
            json->word_bytes_left = strlen(*at == 'N' ? "NaN" : "Infinity") - 1;
            if (at > start && at[-1] == '-') {
                at[-1] = ' ';
            }
            *at++ = '[';
        } else {
            json->in_string = *at++ == '"';
        }
    }
}

/* yajl reads an unfinished value again with each stretch. Stretches that double keep that linear.
 */
int wly_json_next_stretch(struct wly_json_text *json, bool has_progressed, const char **bytes,
                          size_t *length, struct whylate_error *error)
{
    json->unfinished_bytes = has_progressed ? 0 : json->unfinished_bytes + json->stretch.count;
    if (json->unfinished_bytes >= MAX_VALUE_BYTES) {
        return wly_fail(error, "%s: the value at line %" PRIu64 " has over 128 MiB; take it out",
                        json->path, wly_text_line_number(json->text));
    }
    size_t wanted = WLY_MIN(json->unfinished_bytes, MAX_VALUE_BYTES - json->unfinished_bytes);
    json->stretch.count = 0;
    wly_bytes_add(&json->stretch, "-", json->holds_minus);
    int status;
    while ((status = wly_text_bytes(json->text, bytes, length, error)) > 0) {
        wly_bytes_add(&json->stretch, *bytes, *length);
        if (json->stretch.count > wanted + 1) {
            break;
        }
    }
    /* It may be that of -Infinity. */
    json->holds_minus = status > 0 && json->stretch.items[json->stretch.count - 1] == '-';
    json->stretch.count -= json->holds_minus;
    blank_non_numbers(json, json->stretch.items, json->stretch.items + json->stretch.count);
    *bytes = json->stretch.items;
    *length = json->stretch.count;
    return status < 0 ? -1 : *length > 0;
}
