/* The messages that another thread may still take up, by process and key. */
#ifndef WLY_IMPORT_LATREC_RECENT_H
#define WLY_IMPORT_LATREC_RECENT_H

#include "import/latrec/push.h"

/* A branch, with what the join needs to know of it. */
struct wly_latrec_message {
    struct wly_latrec_branch branch;
    uint64_t key;       /* of a received PDU, its message id */
    uint64_t border_ns; /* where the sub-hops of its next hop meet */
    uint8_t first_stage, last_stage;
    bool is_closed;   /* its thread is done with it, so a context that names it is stale */
    bool is_given_up; /* later stamps are no part of its journey */
};

enum wly_latrec_key {
    WLY_KEY_SOURCE,
    WLY_KEY_SOURCE_ANYWHERE, /* this and the next are kept under process 0 */
    WLY_KEY_SLOT,
    WLY_KEY_RECEIVED,
    WLY_KEY_WORK,
    WLY_KEY_CONTROL, /* this and the next by message id */
    WLY_KEY_INSTALLED,
    WLY_KEY_LEG /* plus the leg's number */
};

/* All zero is empty. Once it is full, each new entry takes the place of the oldest. */
struct wly_latrec_recent {
    WLY_ARRAY(struct wly_latrec_recent_entry) entries;
    size_t next;
    struct wly_map places;
};

struct wly_latrec_recent_entry {
    uint64_t key, scope;
    struct wly_latrec_message message;
};

void wly_latrec_remember(struct wly_latrec_recent *recent, uint32_t process, unsigned kind,
                         uint64_t key, const struct wly_latrec_message *message);

/* NULL if there is none. The pointer is valid until the next call of wly_latrec_remember(). */
struct wly_latrec_message *wly_latrec_recall(const struct wly_latrec_recent *recent,
                                             uint32_t process, unsigned kind, uint64_t key);

void wly_latrec_recent_free(struct wly_latrec_recent *recent);

#endif
