/* The event stream: the records of a capture, a running program or a foreign trace, in time order.
 * Build with `pkg-config whylate-read`.
 *
 *     struct whylate_reader *reader = whylate_reader_open("run", NULL, &error);
 *     struct whylate_batch batch;
 *     while (whylate_reader_next(reader, &batch, &error) > 0) { ... }
 *     whylate_reader_close(reader);
 *
 * Records of one nanosecond are ordered by exact time, phase, role and ordinal on exact clocks, and
 * by phase, stream and ordinal otherwise. Use a reader from one thread at a time.
 */
#ifndef WHYLATE_READ_H
#define WHYLATE_READ_H

#include <stdbool.h>
#include <string.h>

#include <whylate/error.h>
#include <whylate/event.h>

#ifdef __cplusplus
extern "C" {
#endif

enum whylate_record_flag {
    WHYLATE_RECORD_BACKDATED = 1 << 0, /* the program gave the time */
    WHYLATE_RECORD_LATE = 1 << 1,      /* out of order: further back than the window */
    WHYLATE_RECORD_AMBIGUOUS = 1 << 2, /* the reader is not sure of this id or link */
    WHYLATE_RECORD_SKEWED = 1 << 3,    /* its clock has no known relation to the others */
    WHYLATE_RECORD_CLAMPED = 1 << 4,   /* its writer moved the time */
    WHYLATE_RECORD_DERIVED = 1 << 5    /* made by the reader, so not counted in its stream */
};

struct whylate_record {
    uint64_t time_ns; /* rounded down */
    uint64_t id;
    const uint64_t *values; /* one word for each field; see the accessors below */
    uint64_t ordinal;       /* its place in its stream; lost records leave gaps */
    uint64_t ticks;         /* the edge, on an exact clock */
    uint32_t stream;
    uint32_t event;
    /* Tells apart the uses of a repeated id, where the reader can; otherwise 0. A link's field 1,
     * if it is named "child_generation", does the same for the child. */
    uint32_t generation;
    uint32_t flags;
};

/* A gap is a record of this event, at the time of its stream's last record before the gap. */
#define WHYLATE_EVENT_LOSS 0U
enum whylate_loss_field {
    WHYLATE_LOSS_COUNT,   /* 0 if it cannot be known */
    WHYLATE_LOSS_UNTIL_NS /* UINT64_MAX if no record follows */
};

/* A record of kind WHYLATE_KIND_SWITCH is in a stream of its own, and its id is a thread's tid. */
enum whylate_switch_field {
    WHYLATE_SWITCH_STATE, /* the state from now on */
    WHYLATE_SWITCH_CPU,
    WHYLATE_SWITCH_FAULTS, /* page faults since the thread's previous switch record */
    WHYLATE_SWITCH_OTHER   /* text: the task that took the CPU, if known */
};
enum whylate_thread_state {
    WHYLATE_STATE_RUNNING,
    WHYLATE_STATE_PREEMPTED,
    WHYLATE_STATE_BLOCKED,
    WHYLATE_STATE_UNKNOWN,
    WHYLATE_STATE_THROTTLED /* it could run, but had spent its quota or its deadline budget */
};

struct whylate_batch {
    const struct whylate_record *records; /* valid until the reader's next call */
    size_t count;
    uint64_t frontier_ns; /* later records are at or after this time, or flagged late */
};

struct whylate_stream_info {
    const char *role;
    const char *process; /* text is never NULL */
    const char *host;
    const char *clock_name;
    const struct whylate_exact_clock *clock; /* NULL unless the clock is exact */
    int64_t pid, tid;                        /* 0 if unknown */
    uint32_t input;                          /* which of the paths it came from */
    bool is_thread;         /* one record at a time, so one message can queue behind another */
    bool is_kernel;         /* holds switches or the collector's evidence, not the program's */
    bool loss_unknown;      /* more was lost than `lost` says, or may have been */
    uint64_t records, lost; /* so far in this pass */
    uint64_t ring_bytes, sufficient_ring_bytes; /* 0 if unknown */
    uint64_t uncertainty_ns;                    /* of its times, against the first input's clock */
};

struct whylate_property {
    const char *key;
    const char *value;
};

enum whylate_severity {
    WHYLATE_SEVERITY_NOTE,    /* the times are right, but do not tell everything */
    WHYLATE_SEVERITY_SERIOUS, /* it could hide a late message, so `check` does not pass */
    WHYLATE_SEVERITY_FATAL    /* no time can be trusted, so `check` refuses to judge */
};

/* One sort of thing that could make an answer wrong. */
struct whylate_doubt {
    const char *name; /* such as "reused_id" */
    enum whylate_severity severity;
    uint64_t count;
    const char *finding; /* a sentence that holds the count, without a full stop */
    const char *remedy;  /* likewise */
};

struct whylate_read_options {
    /* Keep reading a capture while its programs run. Batches may then be empty, and the stream ends
     * when the programs have. */
    bool follow;
    /* With `follow`: stand in for the collector and store nothing, so that streams that wait when
     * full wait for this reader. It makes the directory, so open it before the recorders. */
    bool own_rings;
    uint64_t window_ns; /* how far back-dated records are put in order; 0: see docs/commands.md */
    const struct whylate_property *settings; /* a format's flags, such as {"id-column", "seqno"} */
    size_t setting_count;
    const char *const *more_paths; /* further inputs, read as one with the first */
    size_t more_path_count;
};

struct whylate_reader;

/* The format is recognised by content. `options` may be NULL, and is copied. */
struct whylate_reader *whylate_reader_open(const char *path,
                                           const struct whylate_read_options *options,
                                           struct whylate_error *error);

/* Returns 1 with a batch, 0 at the end, or -1. */
int whylate_reader_next(struct whylate_reader *reader, struct whylate_batch *batch,
                        struct whylate_error *error);

/* Starts another pass, in which events and streams keep their numbers. Not when following. */
int whylate_reader_rewind(struct whylate_reader *reader, struct whylate_error *error);

void whylate_reader_close(struct whylate_reader *reader);

/* Events and streams are numbered from 0. More may appear with each batch; pointers to them stay
 * valid until the reader is closed. Text in an event is never NULL. */
uint32_t whylate_reader_event_count(const struct whylate_reader *reader);
const struct whylate_event *whylate_reader_event(const struct whylate_reader *reader,
                                                 uint32_t event);
uint32_t whylate_reader_stream_count(const struct whylate_reader *reader);
const struct whylate_stream_info *whylate_reader_stream(const struct whylate_reader *reader,
                                                        uint32_t stream);

const char *whylate_reader_path(const struct whylate_reader *reader);
const char *whylate_reader_format(const struct whylate_reader *reader);
bool whylate_reader_is_live(const struct whylate_reader *reader);

/* From 0 to 1, or negative if it cannot be told. */
double whylate_reader_progress(const struct whylate_reader *reader);

/* What the input says of the run, and what the reader counted in it. Both give NULL for none. */
const struct whylate_property *whylate_reader_property_at(const struct whylate_reader *reader,
                                                          size_t index);
const char *whylate_reader_property(const struct whylate_reader *reader, const char *key);

/* Damage and doubt that reading went past. Show these to the user. NULL after the last. */
const char *whylate_reader_warning(const struct whylate_reader *reader, size_t index);

/* An id as the input spells it: the number, unless the input names its messages with text. */
#define WHYLATE_ID_TEXT_BYTES 24
const char *whylate_reader_id_text(const struct whylate_reader *reader, uint64_t id,
                                   char buffer[WHYLATE_ID_TEXT_BYTES]);

/* Such as "stage" and "u64". */
const char *whylate_kind_name(enum whylate_kind kind);
const char *whylate_type_name(enum whylate_type type);

/* The index of the field called `name`, or -1. */
int whylate_event_find_field(const struct whylate_event *event, const char *name);

/* An enum value's label, which is not terminated; NULL if it has none. */
const char *whylate_field_label(const struct whylate_field *field, int64_t value, size_t *length);

static inline double whylate_record_f64(const struct whylate_record *record, int field)
{
    double value;
    memcpy(&value, &record->values[field], sizeof value);
    return value;
}

/* Text lies behind the values, terminated. Its word is the byte offset << 32 | the length. */
static inline const char *whylate_record_text(const struct whylate_record *record, int field)
{
    return (const char *)record->values + (record->values[field] >> 32);
}

/* The words to copy to keep a record's values, its text included. */
size_t whylate_record_words(const struct whylate_event *event, const struct whylate_record *record);

/* The exact time of an edge, in seconds, reduced. Returns false if that does not fit. */
bool whylate_clock_edge(const struct whylate_exact_clock *clock, uint64_t ticks,
                        uint64_t *numerator, uint64_t *denominator);

#ifdef __cplusplus
}
#endif
#endif
