/* Probes for C and C++. Build with `pkg-config --cflags --libs whylate`.
 *
 *     whylate_thread_begin("decoder");
 *     WHYLATE_STAMP("decode.begin", id);
 *     WHYLATE_STAMP("decode.done", id, WHYLATE_U64("bytes", n), WHYLATE_F64("snr_db", snr));
 *
 * Recording is off until `whylate record`, the variable WHYLATE_DIR or whylate_start() turns it on.
 * -DWHYLATE_DISABLE compiles it out. Either way, a probe that is off does not evaluate its
 * arguments. Names are string literals; <whylate/stream.h> takes names that are known only at run
 * time. Probes are safe in signal handlers and after fork().
 */
#ifndef WHYLATE_RECORD_H
#define WHYLATE_RECORD_H

#include <whylate/detail/macros.h>

/* WHYLATE_STAMP(stage, id, fields...): message `id` passes `stage` now. */
#define WHYLATE_STAMP(stage, ...) WHYLATE_NOW_(STAGE, WHYLATE_NULL_, stage, __VA_ARGS__)

/* WHYLATE_BEGIN(stage, id, fields...) declares that a journey begins at this stage, and
 * WHYLATE_END that it ends here. Without them, both are inferred from what messages usually do. */
#define WHYLATE_BEGIN(stage, ...) WHYLATE_STAGE_(FIRST, WHYLATE_NULL_, stage, __VA_ARGS__)
#define WHYLATE_END(stage, ...) WHYLATE_STAGE_(END, WHYLATE_NULL_, stage, __VA_ARGS__)

/* A stamp at a time on CLOCK_MONOTONIC, which is kept as given. */
#define WHYLATE_STAMP_AT(monotonic_ns, stage, ...) \
    WHYLATE_AT_(monotonic_ns, STAGE, WHYLATE_NULL_, stage, __VA_ARGS__)

/* `child_id` carries `parent_id` on. Several children are a fan-out, several parents a merge. */
#define WHYLATE_LINK(parent_id, child_id) WHYLATE_LINK_IN("", parent_id, "", child_id)

/* WHYLATE_DROP(reason, id, fields...): the message, or this branch of it, goes no further. */
#define WHYLATE_DROP(reason, ...) WHYLATE_NOW_(DROP, WHYLATE_NULL_, reason, __VA_ARGS__)

/* A link and a drop at a given time, to go with stages whose times are given. */
#define WHYLATE_LINK_AT(monotonic_ns, parent_id, child_id)                                       \
    WHYLATE_PROBE_(WHYLATE_HEADER_GIVEN_TIME, monotonic_ns, LINK, "", "", WHYLATE_NULL_, "link", \
                   parent_id, WHYLATE_CHILD_(child_id))
#define WHYLATE_DROP_AT(monotonic_ns, reason, ...) \
    WHYLATE_AT_(monotonic_ns, DROP, WHYLATE_NULL_, reason, __VA_ARGS__)

/* A routine discard, such as a broadcast copy meant for someone else. It is not a drop. */
#define WHYLATE_DISCARD(reason, ...) WHYLATE_NOW_(DISCARD, WHYLATE_NULL_, reason, __VA_ARGS__)

/* WHYLATE_NOTE(event, entity, fields...): an event that is no part of a journey. */
#define WHYLATE_NOTE(event, ...) WHYLATE_NOW_(NOTE, WHYLATE_NULL_, event, __VA_ARGS__)

/* WHYLATE_CAUSE(cause, id, fields...): the time since the message's previous stamp went to `cause`,
 * a word of your own such as "gc_pause". */
#define WHYLATE_CAUSE(cause, ...) WHYLATE_CAUSE_IN("", cause, __VA_ARGS__)

/* This thread's own work, which belongs to no message: a timer, a flush. Messages that wait for it
 * are explained by its name. Activities may nest. */
#define WHYLATE_ACTIVITY_BEGIN(name) WHYLATE_NOW_(NOTE, "whylate.activity", name ".begin", 0)
#define WHYLATE_ACTIVITY_END(name) WHYLATE_NOW_(NOTE, "whylate.activity", name ".end", 0)

/* Under `whylate watch`, saves the history around this moment. `reason` is any text. */
#define WHYLATE_TRIGGER(reason) WHYLATE_NOTE("whylate.trigger", 0, WHYLATE_TEXT("reason", reason))

/* For programs with one counter per layer: equal ids in different spaces are different ids. */
#define WHYLATE_STAMP_IN(space, stage, ...) WHYLATE_NOW_(STAGE, "" space, stage, __VA_ARGS__)
#define WHYLATE_BEGIN_IN(space, stage, ...) WHYLATE_STAGE_(FIRST, "" space, stage, __VA_ARGS__)
#define WHYLATE_END_IN(space, stage, ...) WHYLATE_STAGE_(END, "" space, stage, __VA_ARGS__)
#define WHYLATE_STAMP_AT_IN(space, monotonic_ns, stage, ...) \
    WHYLATE_AT_(monotonic_ns, STAGE, "" space, stage, __VA_ARGS__)
#define WHYLATE_DROP_IN(space, reason, ...) WHYLATE_NOW_(DROP, "" space, reason, __VA_ARGS__)
#define WHYLATE_DISCARD_IN(space, reason, ...) WHYLATE_NOW_(DISCARD, "" space, reason, __VA_ARGS__)
#define WHYLATE_CAUSE_IN(space, cause, ...) \
    WHYLATE_PROBE_(0, 0, CAUSE, "" space, WHYLATE_NULL_, "" cause, cause, __VA_ARGS__)
#define WHYLATE_LINK_IN(parent_space, parent_id, child_space, child_id)                           \
    WHYLATE_PROBE_(0, 0, LINK, "" parent_space, "" child_space, WHYLATE_NULL_, "link", parent_id, \
                   WHYLATE_CHILD_(child_id))

/* Byte ranges link without either side knowing the other's id: `id` holds bytes [lo, hi) of a
 * channel, and every segment that later carries some of them becomes its branch. */
#define WHYLATE_RANGE_HELD(id, channel, lo, hi) \
    WHYLATE_RANGE_(RANGE_HELD, "range.held", id, channel, lo, hi)
#define WHYLATE_RANGE_CARRIED(segment_id, channel, lo, hi) \
    WHYLATE_RANGE_(RANGE_CARRIED, "range.carried", segment_id, channel, lo, hi)

#ifdef __cplusplus
/* WHYLATE_SCOPE(first, last, id, fields...) stamps `first` here, with the fields, and `last` where
 * the block is left, also by an exception. The id is evaluated once, and only while recording. */
#define WHYLATE_SCOPE(first, last, ...) \
    WHYLATE_NAMED_(WHYLATE_SCOPE_, WHYLATE_NULL_, first, last, __VA_ARGS__)
#define WHYLATE_SCOPE_IN(space, first, last, ...) \
    WHYLATE_NAMED_(WHYLATE_SCOPE_, "" space, first, last, __VA_ARGS__)

/* An activity from here to the end of the block. */
#define WHYLATE_ACTIVITY_SCOPE(name) WHYLATE_NAMED_(WHYLATE_ACTIVITY_SCOPE_, name)
#endif

/* Fields: (name, value), then optionally a unit and a description. A probe takes up to 32. */
#define WHYLATE_U64(...) WHYLATE_FIELD_(U64, __VA_ARGS__, WHYLATE_NULL_, WHYLATE_NULL_, ~)
#define WHYLATE_I64(...) WHYLATE_FIELD_(I64, __VA_ARGS__, WHYLATE_NULL_, WHYLATE_NULL_, ~)
#define WHYLATE_F64(...) WHYLATE_FIELD_(F64, __VA_ARGS__, WHYLATE_NULL_, WHYLATE_NULL_, ~)
#define WHYLATE_TEXT(...) WHYLATE_FIELD_(TEXT, __VA_ARGS__, WHYLATE_NULL_, WHYLATE_NULL_, ~)
/* WHYLATE_ENUM("state", state, "idle,busy,failed=7"), then optionally a description. */
#define WHYLATE_ENUM(...) WHYLATE_ENUM_FIELD_(__VA_ARGS__, WHYLATE_NULL_, ~)

#ifndef WHYLATE_DISABLE

#ifdef __cplusplus
extern "C" {
#endif

/* Names this thread's stream and prepares its ring, which takes milliseconds. Without it, the
 * thread's first stamp does that. The ring returns to a pool when the thread ends. */
void whylate_thread_begin(const char *role);

/* Turns recording on, as WHYLATE_DIR does. Returns 0, also if it was on already (the capture then
 * stays the same), or a negative errno value. */
int whylate_start(const char *capture_directory);

/* An id that no other call returns, in any process of the capture. It is 2^40 or more. */
uint64_t whylate_unique_id(void);

#ifdef __cplusplus
}
#endif

/* The message that this thread is working on, for code that is not handed the id. */
static inline void whylate_set_current(uint64_t id)
{
    whylate_thread_writer.current_id = id;
}

static inline uint64_t whylate_current(void)
{
    return whylate_thread_writer.current_id;
}

#else

#define whylate_thread_begin(role) WHYLATE_UNUSED_(role)
#define whylate_start(capture_directory) WHYLATE_ZERO_(capture_directory)
#define whylate_unique_id() UINT64_C(0)
#define whylate_set_current(id) WHYLATE_UNUSED_(id)
#define whylate_current() UINT64_C(0)

#endif
#endif
