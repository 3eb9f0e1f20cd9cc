/* Writing JSON. `key` is NULL for an array's item and for the outermost value. */
#ifndef WLY_BASE_JSON_H
#define WLY_BASE_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Start with {.file = stdout}. */
struct wly_json {
    FILE *file;
    bool one_line;
    int depth;
    bool after_value;
};

void wly_json_begin_object(struct wly_json *json, const char *key);
void wly_json_end_object(struct wly_json *json); /* the outermost ends its line */
void wly_json_begin_array(struct wly_json *json, const char *key);
void wly_json_end_array(struct wly_json *json);

/* NULL is null. Bytes that are not UTF-8 become U+FFFD. */
void wly_json_text(struct wly_json *json, const char *key, const char *text);
void wly_json_u64(struct wly_json *json, const char *key, uint64_t value);
void wly_json_i64(struct wly_json *json, const char *key, int64_t value);
void wly_json_f64(struct wly_json *json, const char *key, double value); /* not finite: null */
void wly_json_bool(struct wly_json *json, const char *key, bool value);

/* Writes the character at `*text` as a JSON string has it, and moves on. Returns the end of what it
 * wrote, which may be followed by a terminator. */
#define WLY_JSON_CHARACTER_BYTES 6
char *wly_put_json_character(char *at, const char **text);

#endif
