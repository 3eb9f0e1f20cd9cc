/* The part of the input that an export takes: --since, --until, --worst and --id.
 *
 * The scope stands between the pass and the format, and hands on the records and the journeys that
 * are in it. A record is in a window by its time, and a journey by its start.
 */
#ifndef WLY_EXPORT_SCOPE_H
#define WLY_EXPORT_SCOPE_H

#include <whylate/explain.h>

#include "export/exporter.h"
#include "stream/cursor.h"
#include "stream/held.h"

#define WLY_WINDOW_FLAGS "since until events streams where"
#define WLY_SCOPE_FLAGS WLY_WINDOW_FLAGS " worst id from to no-causes threads"

/* Each is optional, and gets the export as its `state`. */
struct wly_scope_calls {
    /* Once, before the others, with the input's first record. */
    int (*start)(void *state, const struct whylate_record *first, struct whylate_error *error);
    /* In time order, except that those of chosen journeys come journey by journey. */
    int (*records)(void *state, const struct whylate_record *records, size_t count,
                   struct whylate_error *error);
    int (*journey)(void *state, const struct whylate_journey *journey, struct whylate_error *error);
};

struct wly_scope {
    /* The format sets these, at the latest in `start`. */
    struct wly_scope_calls calls;
    bool shows_loss;

    struct wly_export *export;
    struct whylate_reader *reader;
    struct wly_window window;
    struct whylate_explain_options options;
    struct whylate_explainer *explainer;
    bool has_started, has_handed_on;
    struct wly_held_records early; /* live: what came before the program's first record */
    uint64_t gaps;
    struct wly_map seen; /* the records of chosen journeys, by ordinal and stream */
    bool has_failed;     /* inside the explainer's callback */
    struct whylate_error failure;
};

/* In the consumer's `begin`, `batch`, `finish` and `free`. */
int wly_scope_begin(struct wly_scope *scope, struct wly_export *export,
                    struct whylate_reader *reader, struct whylate_error *error);
int wly_scope_feed(struct wly_scope *scope, const struct whylate_batch *batch,
                   struct whylate_error *error);
int wly_scope_finish(struct wly_scope *scope, struct whylate_error *error);
void wly_scope_free(struct wly_scope *scope);

/* Whether --worst or --id picks journeys. Their verdicts are then known. */
static inline bool wly_scope_chooses(const struct wly_scope *scope)
{
    return scope->options.keep_worst || scope->options.keep_id;
}

/* The first of --events, --streams and --where that was given, or NULL. */
const char *wly_scope_filter_flag(const struct wly_scope *scope);

#endif
