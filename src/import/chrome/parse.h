/* The events of a Chrome trace, one at a time, going on after damage. */
#ifndef WLY_IMPORT_CHROME_PARSE_H
#define WLY_IMPORT_CHROME_PARSE_H

#include "import/json_walk.h"

#define WLY_CHROME_MAX_ARGUMENTS (WHYLATE_MAX_FIELDS - 2)

struct wly_chrome_argument {
    const char *name, *value;
    bool is_number;
};

/* Numbers are left as text, to keep every digit. What the event lacks is NULL. */
struct wly_chrome_event {
    const char *ph, *name, *cat, *pid, *tid, *ts, *dur;
    const char *id, *local_id, *scope;
    const char *bp, *bind_id, *flow_in, *flow_out;
    struct wly_chrome_argument arguments[WLY_CHROME_MAX_ARGUMENTS]; /* those that are scalars */
    uint32_t argument_count;
};

/* Returns what is wrong with the event, or NULL. */
typedef const char *wly_chrome_handler(void *context, const struct wly_chrome_event *event);

/* Reads the whole input, and sets the properties that count its events. */
int wly_chrome_parse(struct wly_source *source, wly_chrome_handler *handler, void *context,
                     struct whylate_error *error);

#endif
