/* Consumers: any number of them share one pass over the event stream. Build with
 * `pkg-config whylate-read`; docs/consumers.md is the manual.
 *
 *     struct whylate_consumer misses = {.name = "misses", .events = "*.miss", .batch = count};
 *     struct whylate_pass *pass = whylate_pass_new(reader, NULL);
 *     whylate_pass_add(pass, &misses, &error);
 *     whylate_pass_run(pass, &error);
 *     whylate_pass_free(pass);
 *
 * A consumer does not know whether the reader is on a finished capture or follows a program. Its
 * callbacks are called one at a time; when the reader follows, on a thread of the consumer's own.
 */
#ifndef WHYLATE_CONSUME_H
#define WHYLATE_CONSUME_H

#include <whylate/read.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Every member but `name` may be NULL. Callbacks return 0, or -1 with a message in `error`, which
 * is never NULL. A consumer that fails gets no further call but `free`; the others go on. */
struct whylate_consumer {
    const char *name;
    void *state; /* the first argument of each callback */

    /* The subscription; NULL takes everything. Loss records of the subscribed streams always pass.
     * Patterns are globs between commas. "!" in front leaves out, and the last match decides. */
    const char *events;  /* such as "l1.*,!*.hit" */
    const char *streams; /* patterns of roles */
    const char *where;   /* such as "bytes >= 64 and kind == write" */

    /* Before the first record. Keep `reader` to look up events, streams and ids: it is valid in
     * every later callback. Unless it is live, `begin` may read ahead if it then rewinds. */
    int (*begin)(void *state, struct whylate_reader *reader, struct whylate_error *error);

    /* Once for each subscribed event but WHYLATE_EVENT_LOSS, before its first record: the place to
     * find fields by name. Several events can have one name. WHYLATE_CONSUMER_SKIP declines the
     * event's records. */
    int (*event)(void *state, uint32_t number, const struct whylate_event *event,
                 struct whylate_error *error);

    /* The next subscribed records in time order, valid during the call. A batch may be empty, and
     * where one ends means nothing. WHYLATE_CONSUMER_SKIP declines all later batches. */
    int (*batch)(void *state, const struct whylate_batch *batch, struct whylate_error *error);

    /* After the last batch, unless reading failed: the place to put output files in place. */
    int (*finish)(void *state, struct whylate_error *error);

    /* After `finish`: what the user should know of the result. NULL after the last. */
    const char *(*warning)(void *state, size_t index);

    /* Always, and last. Without a `finish` before it, it discards what it has half written. */
    void (*free)(void *state);

    /* Also take what the program did not write: the kernel's context switches with their gaps, and
     * derived records. An explainer needs them. Without this, switches come only if `events` names
     * their event in full. */
    bool all_records;

    void *reserved[3]; /* leave these zero */
};

#define WHYLATE_CONSUMER_SKIP 1
#define WHYLATE_MAX_EVENTS 65536U /* every event's number is below this */

/* The index of a field that a consumer depends on. It fails, naming both types, if the event lacks
 * the field or has it with another type. For an optional field see whylate_event_find_field(). */
int whylate_event_need_field(const struct whylate_event *event, const char *name,
                             enum whylate_type type, struct whylate_error *error);

struct whylate_pass_options {
    /* Live, a consumer may fall this far behind the fastest one; 0 is 1 GiB. Beyond that it misses
     * records, and gets loss records in their place. All but 32 MiB wait in a temporary file. */
    size_t queue_bytes;
    bool wait_for_slowest; /* instead, read no faster than the slowest consumer */
    /* Live, told at once of a consumer that fails, on any of the pass's threads. May be NULL. */
    void (*on_failure)(const char *consumer, const char *message, void *context);
    void *context;
    void *reserved[4]; /* leave these zero */
};

struct whylate_pass;

/* The reader must outlive the pass. `options` may be NULL. */
struct whylate_pass *whylate_pass_new(struct whylate_reader *reader,
                                      const struct whylate_pass_options *options);

/* Copies `consumer`, and takes over its state even if it fails, as on a malformed subscription. */
int whylate_pass_add(struct whylate_pass *pass, const struct whylate_consumer *consumer,
                     struct whylate_error *error);

/* Adds the consumer of a shared object, which defines whylate_plugin_v1(). */
int whylate_pass_load(struct whylate_pass *pass, const char *path, const char *argument,
                      struct whylate_error *error);

/* Reads, once, until the input or the last consumer ends. Returns -1 if reading or any consumer
 * failed, with every message. */
int whylate_pass_run(struct whylate_pass *pass, struct whylate_error *error);

/* The same on a thread of its own, as inside a producing program. A live pass then reads on even
 * after its last consumer has failed, so that streams that wait for it are not held up. */
int whylate_pass_start(struct whylate_pass *pass, struct whylate_error *error);
int whylate_pass_wait(struct whylate_pass *pass, struct whylate_error *error);

/* Ends the pass as if the input ended here. A live one first waits, for up to a second beyond the
 * reader's window, for what has been stamped so far. Safe on any thread and in a signal handler. */
void whylate_pass_stop(struct whylate_pass *pass);

/* After the end: what the user should know, such as a pattern that matched no event or records that
 * a slow consumer missed. NULL after the last. */
const char *whylate_pass_warning(const struct whylate_pass *pass, size_t index);

/* Stops a pass that still runs, and frees its consumers. */
void whylate_pass_free(struct whylate_pass *pass);

/* What a plug-in defines: it fills in `consumer`, which is zeroed. `argument` is the user's text
 * for it, or "". Returns 0, or -1 with a message. */
__attribute__((visibility("default"))) int whylate_plugin_v1(struct whylate_consumer *consumer,
                                                             const char *argument,
                                                             struct whylate_error *error);

#ifdef __cplusplus
}
#endif
#endif
