#include "base/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/harmless.h"

char *wly_put_json_character(char *at, const char **text)
{
    const char *character = *text;
    int length = wly_utf8_length(character);
    *text += length ? length : 1;
    unsigned code = length ? wly_steering_character(character, length) : 0xFFFD;
    if (code) {
        return at + sprintf(at, "\\u%04x", code);
    }
    if (*character == '"' || *character == '\\') {
        *at++ = '\\';
    }
    return mempcpy(at, character, (size_t)length);
}

static void write_string(FILE *file, const char *text)
{
    putc_unlocked('"', file);
    while (*text) {
        char spelling[WLY_JSON_CHARACTER_BYTES + 1];
        fwrite_unlocked(spelling, 1, (size_t)(wly_put_json_character(spelling, &text) - spelling),
                        file);
    }
    putc_unlocked('"', file);
}

static void break_line(const struct wly_json *json)
{
    if (!json->one_line) {
        fprintf(json->file, "\n%*s", 2 * json->depth, "");
    }
}

static void begin_value(struct wly_json *json, const char *key)
{
    if (json->depth > 0) {
        if (json->after_value) {
            fputs_unlocked(json->one_line ? ", " : ",", json->file);
        }
        break_line(json);
    }
    if (key) {
        write_string(json->file, key);
        fputs_unlocked(": ", json->file);
    }
    json->after_value = true;
}

static void begin_container(struct wly_json *json, const char *key, char bracket)
{
    begin_value(json, key);
    putc_unlocked(bracket, json->file);
    json->depth++;
    json->after_value = false;
}

static void end_container(struct wly_json *json, char bracket)
{
    json->depth--;
    if (json->after_value) {
        break_line(json);
    }
    putc_unlocked(bracket, json->file);
    json->after_value = true;
    if (json->depth == 0) {
        putc_unlocked('\n', json->file);
    }
}

void wly_json_begin_object(struct wly_json *json, const char *key)
{
    begin_container(json, key, '{');
}

void wly_json_end_object(struct wly_json *json)
{
    end_container(json, '}');
}

void wly_json_begin_array(struct wly_json *json, const char *key)
{
    begin_container(json, key, '[');
}

void wly_json_end_array(struct wly_json *json)
{
    end_container(json, ']');
}

void wly_json_text(struct wly_json *json, const char *key, const char *text)
{
    begin_value(json, key);
    if (text) {
        write_string(json->file, text);
    } else {
        fputs_unlocked("null", json->file);
    }
}

void wly_json_u64(struct wly_json *json, const char *key, uint64_t value)
{
    begin_value(json, key);
    fprintf(json->file, "%" PRIu64, value);
}

void wly_json_i64(struct wly_json *json, const char *key, int64_t value)
{
    begin_value(json, key);
    fprintf(json->file, "%" PRId64, value);
}

void wly_json_f64(struct wly_json *json, const char *key, double value)
{
    begin_value(json, key);
    char text[32] = "null";
    /* The fewest digits that read back as the same number. */
    for (int digits = 15; isfinite(value) && digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value) {
            break;
        }
    }
    fputs_unlocked(text, json->file);
}

void wly_json_bool(struct wly_json *json, const char *key, bool value)
{
    begin_value(json, key);
    fputs_unlocked(value ? "true" : "false", json->file);
}
