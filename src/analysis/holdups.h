/* The second look at hardware: the chains of journeys that a link held up, and what stood still
 * when the trace ended. */
#ifndef WLY_ANALYSIS_HOLDUPS_H
#define WLY_ANALYSIS_HOLDUPS_H

#include "cause/step.h"
#include "journey/vocabulary.h"

struct wly_link_ends {
    const char *sender, *receiver; /* roles */
};

struct wly_links {
    WLY_ARRAY(struct wly_link_ends) all;
};

/* All zero to begin with. */
struct wly_holdups {
    WLY_ARRAY(struct whylate_journey *) asked;
    bool has_unfinished; /* journeys, which make it worth a whole pass to see what stood still */
    WLY_ARRAY(struct whylate_standstill) standstills; /* deadlocks first */
    struct wly_links links;                           /* that were in use around the journeys */
};

/* Gives a chain to each journey of `asked` that a link held up, and leaves the others alone. Unless
 * it `may_reread` the input, a chain is the journey's own step. */
void wly_holdups_answer(struct wly_holdups *holdups, struct whylate_reader *reader,
                        const struct wly_vocabulary *vocabulary, struct wly_step_store *store,
                        bool may_reread);

void wly_holdups_free(struct wly_holdups *holdups);

#endif
