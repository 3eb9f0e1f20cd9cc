/* The events of a run as an interface: listing, saving and comparing them. */
#ifndef WLY_LIVE_SCHEMA_H
#define WLY_LIVE_SCHEMA_H

#include <stdio.h>

#include "base/names.h"
#include "stream/selection.h"

/* All zero is empty. Events are sorted by name, and several can have one name. */
struct wly_schema {
    WLY_ARRAY(struct whylate_event) events;
    struct wly_names texts;
};

/* Reads the input to its end. whylate's own loss and switch events are left out. */
int wly_schema_read(struct wly_schema *schema, struct whylate_reader *reader,
                    struct whylate_error *error);

void wly_schema_save(const struct wly_schema *schema, FILE *file);
bool wly_schema_is_saved(const char *path);
int wly_schema_load(struct wly_schema *schema, const char *path, struct whylate_error *error);

void wly_schema_free(struct wly_schema *schema);

/* A sentence for each change. A break is one that can stop or mislead a consumer of `before`. */
struct wly_schema_changes {
    struct wly_names breaks, additions;
};

void wly_schema_compare(const struct wly_schema *before, const struct wly_schema *after,
                        struct wly_schema_changes *changes);

#endif
