/* Filters on field values, for consumers and for counters: "bytes >= 64 and kind == write".
 *
 * A filter is conditions joined by `and` and `or`, of which `and` binds first. It is parsed once,
 * and bound to each event that it is tried on. Nothing here allocates.
 */
#ifndef WLY_FORMAT_FILTER_H
#define WLY_FORMAT_FILTER_H

#include <stdbool.h>

#include <whylate/event.h>

#define WLY_MAX_CONDITIONS 16
#define WLY_CONDITION_TEXT_BYTES 128

/* The outcomes of a comparison that satisfy a condition. */
enum wly_outcome {
    WLY_LESS = 1 << 0,
    WLY_EQUAL = 1 << 1,
    WLY_GREATER = 1 << 2,
    WLY_UNORDERED = 1 << 3 /* NaN, or a label that the field does not have */
};

struct wly_condition {
    char field[WLY_CONDITION_TEXT_BYTES];
    char value[WLY_CONDITION_TEXT_BYTES];
    unsigned outcomes;
    bool is_pattern; /* the operator is "~" */
    bool after_or;
    bool is_number;
    long double number; /* holds every 64-bit integer exactly */
    double real;        /* the same, rounded as a program's own literal is */
};

struct wly_filter {
    struct wly_condition conditions[WLY_MAX_CONDITIONS];
    unsigned count; /* 0 passes everything */
};

/* Besides fields, a condition can name these, unless a field has the name. */
enum wly_subject {
    WLY_SUBJECT_ABSENT = -4, /* the event has no such field, so the condition is false */
    WLY_SUBJECT_ID,
    WLY_SUBJECT_TIME_NS,
    WLY_SUBJECT_TICKS
};

struct wly_bound_condition {
    int subject; /* a field's index, or a wly_subject */
    enum whylate_type type;
    bool is_unknown_label;
    long double number;
};

struct wly_bound_filter {
    struct wly_bound_condition conditions[WLY_MAX_CONDITIONS];
};

/* A record as a filter sees it. */
struct wly_filtered_record {
    uint64_t id, time_ns, ticks;
    const uint64_t *values;
    bool text_is_pointer; /* as a probe has it; otherwise as a reader has it */
};

/* `text` may be NULL. Returns NULL, or what was expected at `*stop`. */
const char *wly_filter_parse(struct wly_filter *filter, const char *text, const char **stop);

/* Returns NULL, or a condition that does not suit the type of its field. */
const struct wly_condition *wly_filter_bind(const struct wly_filter *filter,
                                            const struct whylate_event *event,
                                            struct wly_bound_filter *bound);

bool wly_filter_passes(const struct wly_filter *filter, const struct wly_bound_filter *bound,
                       const struct wly_filtered_record *record);

/* A field's index, or a wly_subject. */
int wly_subject_named(const struct whylate_event *event, const char *name);

static inline uint64_t wly_subject_word(int subject, const struct wly_filtered_record *record)
{
    if (subject >= 0) {
        return record->values[subject];
    }
    if (subject == WLY_SUBJECT_ID) {
        return record->id;
    }
    return subject == WLY_SUBJECT_TICKS ? record->ticks : record->time_ns;
}

/* Steps through an enum's labels, "idle,busy,failed=7". Start with {.rest = labels, .value = -1}.
 */
struct wly_labels {
    const char *rest;
    const char *text; /* not terminated */
    size_t length;
    int64_t value;
};

bool wly_labels_next(struct wly_labels *labels);

#endif
