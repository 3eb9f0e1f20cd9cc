/* Reading the collector's evidence, and the notes that mark activities. Fields are found by name,
 * since a table that was exported and read back has only those that it uses. */
#ifndef WLY_CAUSE_EVIDENCE_H
#define WLY_CAUSE_EVIDENCE_H

#include <whylate/read.h>

#include "base/memory.h"
#include "format/evidence.h"

enum wly_note_sort {
    WLY_NOTE_OTHER,
    WLY_NOTE_EVIDENCE,
    WLY_NOTE_ACTIVITY_BEGINS,
    WLY_NOTE_ACTIVITY_ENDS
};

struct wly_note {
    bool is_known;
    enum wly_note_sort sort;
    enum wly_evidence_sort evidence;
    int8_t fields[WLY_EVIDENCE_FIELDS]; /* -1 where it has none */
    const char *activity;               /* not terminated */
    size_t activity_length;
};

/* All zero to begin with. Free `by_event.items`. */
struct wly_notes {
    WLY_ARRAY(struct wly_note) by_event;
};

/* Valid until the next call. */
const struct wly_note *wly_note_of(struct wly_notes *notes, const struct whylate_reader *reader,
                                   uint32_t event);

uint64_t wly_evidence_number(const struct wly_note *note, const struct whylate_record *record,
                             enum wly_evidence_field field);
const char *wly_evidence_text(const struct wly_note *note, const struct whylate_record *record,
                              enum wly_evidence_field field); /* "" for none */

static inline bool wly_is_same_activity(const struct wly_note *a, const struct wly_note *b)
{
    return a->activity_length == b->activity_length &&
           memcmp(a->activity, b->activity, a->activity_length) == 0;
}

enum wly_wait {
    WLY_WAITS_OTHERWISE,
    WLY_WAITS_FOR_ANYTHING, /* as an event loop does */
    WLY_WAITS_FOR_INPUT,    /* from a pipe, a socket, or a queue with a futex */
    WLY_WAITS_FOR_TIME,
    WLY_WAITS_FOR_STORAGE
};

/* Either text may be NULL. */
enum wly_wait wly_wait_of(const char *call, const char *on, bool has_holder);

#endif
