/* Boost.JSON's streaming parser, for C. */
#ifndef WLY_IMPORT_JSON_PARSER_H
#define WLY_IMPORT_JSON_PARSER_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WLY_JSON_MAX_NESTING 1000 /* deeper is a fault */

enum wly_json_kind {
    WLY_JSON_KEY,
    WLY_JSON_STRING,
    WLY_JSON_NUMBER, /* with all its digits */
    WLY_JSON_BOOLEAN,
    WLY_JSON_NULL
};

struct wly_json_events {
    void (*begin)(void *context, bool is_object);
    void (*end)(void *context, bool is_object);
    /* Of a text that the next `text` completes. */
    void (*part)(void *context, const char *text, size_t bytes);
    void (*text)(void *context, enum wly_json_kind kind, const char *text, size_t bytes);
};

struct wly_json_parser;

struct wly_json_parser *wly_json_parser_new(const struct wly_json_events *events, void *context);
void wly_json_parser_free(struct wly_json_parser *parser);

/* Forgets all that it has read. */
void wly_json_parser_reset(struct wly_json_parser *parser);

/* Moves `*at` to `end`, or behind the outermost value if that ends first. At a fault it stops there
 * and returns false, and then needs a reset. */
bool wly_json_parse(struct wly_json_parser *parser, const char **at, const char *end);

#ifdef __cplusplus
}
#endif

#endif
