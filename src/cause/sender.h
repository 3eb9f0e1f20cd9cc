/* Whom a message's own hop waited for, where no lock tells: its sender, or a backend. */
#ifndef WLY_CAUSE_SENDER_H
#define WLY_CAUSE_SENDER_H

#include "cause/step.h"

/* The stamp that begins a hop. */
struct wly_hand_over {
    uint64_t sent_ns;
    uint32_t stream;
    bool was_overtaken;
};

/* Corrects the `leads` of the receiver's step, which has been described. */
void wly_find_sender(const struct wly_history *history, const struct wly_hand_over *hop,
                     const struct wly_thread_history *receiver, const struct whylate_step *own,
                     struct wly_leads *leads);

#endif
