/* Distributed traces. parse.c sorts the spans by trace, in a spool. path.c finds each trace's
 * critical path, and spans_format.c makes a stage of each point at which it changes spans. */
#ifndef WLY_IMPORT_SPANS_SPANS_H
#define WLY_IMPORT_SPANS_SPANS_H

#include "base/names.h"
#include "import/spool.h"

enum wly_span_flag {
    WLY_SPAN_SERVES = 1 << 0,  /* it is the server's side of a call */
    WLY_SPAN_SHARED = 1 << 1,  /* under the client's id, as Zipkin allows */
    WLY_SPAN_FOLLOWS = 1 << 2, /* its parent does not wait for it */
    WLY_SPAN_FAILED = 1 << 3,
    WLY_SPAN_UNFINISHED = 1 << 4, /* it has no end, and its start stands for that */
    WLY_SPAN_UNTIMED = 1 << 5,    /* it has no start either, and only shows that it is missing */
    WLY_SPAN_SENDS = 1 << 6       /* a producer, which like a consumer needs no end in Zipkin */
};

/* All words, to go through a spool as it is. `service` and `operation` are numbers of names. */
struct wly_span {
    uint64_t id, parent; /* 0 for none */
    uint64_t start_ns, end_ns;
    uint64_t service, operation;
    uint64_t flags;
};

enum wly_span_dialect {
    WLY_SPANS_NONE,
    WLY_SPANS_OTLP,
    WLY_SPANS_JAEGER,
    WLY_SPANS_ZIPKIN
};

enum wly_span_dialect wly_span_dialect_of(const char *head);

/* The key of each span in `spool` is its trace's id. */
int wly_spans_parse(struct wly_source *source, struct wly_names *names, struct wly_spool *spool,
                    struct whylate_error *error);

/* A stretch of the critical path. It begins where the one before it ends. */
struct wly_span_step {
    uint64_t end_ns;
    const struct wly_span *owner; /* NULL if no span was open */
    const struct wly_span *next;  /* the span that starts at its end, or NULL if the owner ends */
};

struct wly_span_path {
    const struct wly_span *root; /* the earliest that has no parent */
    uint64_t start_ns;
    WLY_ARRAY(struct wly_span_step) steps; /* the last first; none is empty */
    size_t orphans;                        /* spans whose parent is not in the trace */
};

/* Sorts the spans, leaves out repeats, moves those that a clock has misplaced, and returns how many
 * remain. */
size_t wly_find_span_path(struct wly_span *spans, size_t count, struct wly_span_path *path);

#endif
