/* Events and their fields: the vocabulary that producers and consumers share. */
#ifndef WHYLATE_EVENT_H
#define WHYLATE_EVENT_H

#include <stddef.h>
#include <stdint.h>

#define WHYLATE_MAX_FIELDS 32
#define WHYLATE_MAX_TEXT_BYTES 120 /* a probe cuts longer text at a character boundary */

/* Every value travels as one 64-bit word. */
enum whylate_type {
    WHYLATE_TYPE_U64 = 1,
    WHYLATE_TYPE_I64,
    WHYLATE_TYPE_F64,
    WHYLATE_TYPE_ENUM, /* a signed integer with labels */
    WHYLATE_TYPE_TEXT
};

struct whylate_field {
    const char *name;
    enum whylate_type type;
    const char *unit;        /* may be NULL */
    const char *description; /* may be NULL */
    const char *labels;      /* for an enum, as in C: "idle,busy,failed=7" */
};

/* What a record of the event means for the message that it names. */
enum whylate_kind {
    WHYLATE_KIND_STAGE,   /* the message passed here */
    WHYLATE_KIND_LINK,    /* field 0 is the id, in `child_space`, that carries the message on */
    WHYLATE_KIND_DROP,    /* the message was given up; the event's name is the reason */
    WHYLATE_KIND_DISCARD, /* a routine discard: this id is neither a message nor a branch */
    WHYLATE_KIND_NOTE,    /* no part of a journey; the id is any entity, or 0 */
    WHYLATE_KIND_CAUSE,   /* `cause` filled the time since the message's previous record */
    /* Fields 0 to 2 of these two are a channel and a byte range [lo, hi) in it. An id that holds a
     * range is linked to every id that later carries a part of it. */
    WHYLATE_KIND_RANGE_HELD,
    WHYLATE_KIND_RANGE_CARRIED,
    WHYLATE_KIND_LOSS,  /* made by readers: see read.h */
    WHYLATE_KIND_SWITCH /* made by the collector: see read.h */
};

/* A stage's place in its journey. Producers that know it can say so, which spares the inference. */
enum whylate_place {
    WHYLATE_PLACE_INFERRED,
    WHYLATE_PLACE_FIRST,
    WHYLATE_PLACE_MIDDLE,
    WHYLATE_PLACE_END,
    WHYLATE_PLACE_MAY_BEGIN /* first, unless the message is under way and has not passed it yet */
};

/* Only `name` is required. Events with one name are one stage, whatever their fields. */
struct whylate_event {
    const char *name;
    enum whylate_kind kind;
    const char *space;       /* the id space; NULL is the default one */
    const char *child_space; /* for a link */
    const struct whylate_field *fields;
    uint32_t field_count;
    const char *description;
    /* For a stage or a cause: what filled the time since the message's previous stage or cause
     * record. An integer field named "behind" names the message that was in the way. */
    const char *cause;
    enum whylate_place place;
    uint32_t phase; /* orders the records of one instant, lowest first */
};

/* Edge n of an exact clock is at phase + n * period seconds. */
struct whylate_exact_clock {
    const char *name;
    uint32_t id; /* the model's own number for the clock domain */
    uint64_t period_num, period_den;
    uint64_t phase_num, phase_den;
};

#endif
