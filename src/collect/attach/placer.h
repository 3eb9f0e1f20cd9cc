/* Sets the probes: at the start, and from a thread of its own in code that turns up later. Reading
 * a file and setting a probe take far longer than the collector may pause. */
#ifndef WLY_COLLECT_ATTACH_PLACER_H
#define WLY_COLLECT_ATTACH_PLACER_H

#include "collect/attach/files.h"
#include "collect/attach/hits.h"

struct wly_placed_site {
    struct wly_site site;
    uint32_t set;
    uint64_t since_ns; /* until then some thread or CPU may have lacked its set */
};

struct wly_placer;

/* Takes over `files` and `search`, and defines the sites that they have. It sets no probe yet. */
struct wly_placer *wly_placer_new(struct wly_code_files *files, struct wly_search *search,
                                  size_t buffer_bytes, struct whylate_error *error);
void wly_placer_free(struct wly_placer *placer);

/* In a running process and its descendants, or in a child that is about to exec. */
int wly_placer_begin(struct wly_placer *placer, uint32_t pid, bool from_exec,
                     struct whylate_error *error);

/* Waits until the thread has looked at all code that it was told of, and removed the probes. */
void wly_placer_join(struct wly_placer *placer);

struct wly_hits *wly_placer_hits(struct wly_placer *placer);

/* The rest is for the collector's thread, between these two. */
void wly_placer_lock(struct wly_placer *placer);
void wly_placer_unlock(struct wly_placer *placer);

const struct wly_placed_site *wly_placer_site(const struct wly_placer *placer, uint64_t number);
struct wly_notes *wly_placer_notes(struct wly_placer *placer);

void wly_placer_note_birth(struct wly_placer *placer, const struct wly_news *birth);
void wly_placer_note_end(struct wly_placer *placer, uint32_t pid);

/* Takes over the path. */
void wly_placer_note_code(struct wly_placer *placer, const struct wly_news *code);

/* A call that will return to this address has left by a tail call. */
void wly_placer_note_caller(struct wly_placer *placer, uint32_t pid, uint64_t return_address);

/* Has the probes removed. */
void wly_placer_retire(struct wly_placer *placer);

#endif
