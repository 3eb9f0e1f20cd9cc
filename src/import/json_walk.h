/* The values of a JSON file as they stream by, each with its path.
 *
 * The file may hold several values, as JSON Lines does. After damage, the walk goes on at the next
 * "{" that begins a line, or that stands where the first item of the outermost array did in its
 * line. From there on, such items are outermost values.
 */
#ifndef WLY_IMPORT_JSON_WALK_H
#define WLY_IMPORT_JSON_WALK_H

#include "import/json_parser.h"
#include "stream/source.h"

#define WLY_JSON_MAX_DEPTH 64        /* what lies deeper is passed over */
#define WLY_JSON_MAX_PATH_BYTES 512  /* and so is what has a longer path */
#define WLY_JSON_MAX_TEXT_BYTES 1000 /* longer text is cut, between two characters */

struct wly_json_place {
    const char *path;    /* such as "data.0.spans.12.name"; "" for an outermost value */
    size_t parent_bytes; /* of the path of what holds the value */
    const char *key;     /* NULL for an array's item and for an outermost value */
    uint64_t index;      /* in its array */
    int depth;           /* 0 for an outermost value */
    /* By depth, up to this one: the keys on the way here, and the indexes where those are NULL. */
    const char *const *keys;
    const uint64_t *indexes;
    enum wly_json_kind kind; /* of a scalar; Python's NaN and Infinity are null */
    struct wly_json_walk *walk;
};

struct wly_json_walker {
    void (*begin_object)(void *context, const struct wly_json_place *place);
    void (*end_object)(void *context, const struct wly_json_place *place);
    /* A string, a number with all its digits, true or false, or "" for null; not terminated. */
    void (*scalar)(void *context, const struct wly_json_place *place, const char *text,
                   size_t bytes);
    void (*damage)(void *context); /* the objects that are open will not end */
    /* As in a Chrome trace: the outermost array need not be closed, and the walker can tell its
     * events from other objects, so any "{" will do after damage. */
    bool takes_events;
};

/* Where an object, or an array of objects or arrays, begins in the first line of `head` or in its
 * second; else NULL. The first may be a comment. */
const char *wly_json_start(const char *head);

/* Reads the whole input, warns of damage, and counts it as "values_skipped" or "events_skipped". */
int wly_json_walk(struct wly_source *source, const struct wly_json_walker *walker, void *context,
                  struct whylate_error *error);

/* Counts the object that ends here as damaged. */
void wly_json_skip(const struct wly_json_place *place, const char *reason);

#endif
