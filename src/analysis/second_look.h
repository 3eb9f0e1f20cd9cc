/* The second look: it rereads short windows of the input, and gives kept journeys their chains. */
#ifndef WLY_ANALYSIS_SECOND_LOOK_H
#define WLY_ANALYSIS_SECOND_LOOK_H

#include "analysis/driver.h"
#include "analysis/holdups.h"
#include "cause/step.h"

/* All zero to begin with. It owns the chains. */
struct wly_second_look {
    struct wly_step_store store;
    WLY_ARRAY(struct wly_step_store *) part_stores; /* for parts that are answered side by side */
    struct wly_holdups holdups;
    uint64_t first_switch_ns; /* before it, the kernel has nothing to tell */
    WLY_ARRAY(struct wly_question) questions;
};

/* The journeys have been judged, and must stay where they are until they are answered. */
void wly_second_look_ask(struct wly_second_look *asked, const struct wly_journeys *journeys);
void wly_second_look_ask_of_episodes(struct wly_second_look *asked,
                                     const struct wly_incidents *incidents);

/* Gives each its chain. Unless it `may_reread` the input, that has only what the verdict knows. */
void wly_second_look_answer(struct wly_second_look *asked, struct wly_engine *engine,
                            bool may_reread);

/* For a stretch of a thread's time that is no hop: the verdict's hop has records, but no names. */
void wly_second_look_ask_of_stretch(struct wly_second_look *asked, struct whylate_journey *stretch);

void wly_second_look_free(struct wly_second_look *asked);

#endif
