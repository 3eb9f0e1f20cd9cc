/* Which records somebody wants: patterns of events and roles, and a filter on values. */
#ifndef WLY_STREAM_SELECTION_H
#define WLY_STREAM_SELECTION_H

#include <whylate/read.h>

#include "base/memory.h"
#include "format/filter.h"

/* Texts that the array owns. */
struct wly_texts {
    WLY_ARRAY(char *) list;
};

void wly_texts_take(struct wly_texts *texts, char *text);
const char *wly_texts_at(const struct wly_texts *texts, size_t index); /* NULL after the last */
void wly_texts_free(struct wly_texts *texts);

struct wly_selection;

/* Each text may be NULL. Fails on a malformed filter. */
struct wly_selection *wly_selection_new(const char *events, const char *streams, const char *where,
                                        struct whylate_error *error);
void wly_selection_free(struct wly_selection *selection); /* NULL is fine */

/* Returns 1 if records of the event may be wanted, 0 if not, or -1 if the filter does not suit it.
 */
int wly_selection_offer(struct wly_selection *selection, uint32_t number,
                        const struct whylate_event *event, struct whylate_error *error);

/* Whether a pattern spells out the event's name, and does not merely match it. */
bool wly_selection_names(const struct wly_selection *selection, const struct whylate_event *event);

/* Whether anything but the event decides. If not, wly_selection_takes() need not be asked. */
bool wly_selection_looks_at_records(const struct wly_selection *selection);

/* For a loss record, or a record of an event for which the offer gave 1. */
bool wly_selection_takes(struct wly_selection *selection, const struct whylate_reader *reader,
                         const struct whylate_record *record);

/* At the end: a warning for each pattern, field or label that the input does not have. */
void wly_selection_warn(const struct wly_selection *selection, const struct whylate_reader *reader,
                        const char *who, struct wly_texts *warnings);

/* Whether the program has written any record in the pass so far: "nothing matched" and "nothing was
 * recorded" are different answers. */
bool wly_has_records(const struct whylate_reader *reader);

/* Fails with "... has no field ...", naming the nearest field or else all of them. */
int wly_fail_no_field(const struct whylate_event *event, const char *name,
                      struct whylate_error *error);

static inline struct wly_filtered_record wly_filtered(const struct whylate_record *record)
{
    return (struct wly_filtered_record){.id = record->id,
                                        .time_ns = record->time_ns,
                                        .ticks = record->ticks,
                                        .values = record->values};
}

#endif
