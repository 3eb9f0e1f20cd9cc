/* The text of a JSON file, in stretches that yajl can take. */
#ifndef WLY_IMPORT_JSON_TEXT_H
#define WLY_IMPORT_JSON_TEXT_H

#include "base/bytes.h"
#include "base/text.h"

/* Start with `text` and `path`, and free `stretch.items`. */
struct wly_json_text {
    struct wly_text *text;
    const char *path;
    struct wly_bytes stretch;
    size_t unfinished_bytes; /* of the stretches since a value ended */
    bool in_string, after_backslash, holds_minus;
    size_t word_bytes_left;
};

/* The next stretch, in which NaN, Infinity and -Infinity have become empty arrays of their length.
 * `has_progressed` says whether a value or a key ended in the last one. Returns 1, 0 or -1. */
int wly_json_next_stretch(struct wly_json_text *json, bool has_progressed, const char **bytes,
                          size_t *length, struct whylate_error *error);

#endif
