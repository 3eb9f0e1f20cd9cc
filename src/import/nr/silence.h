/* Why a link sent nothing in a slot, as far as tables without causes show it. */
#ifndef WLY_IMPORT_NR_SILENCE_H
#define WLY_IMPORT_NR_SILENCE_H

#include "import/nr/places.h"
#include "import/nr/timeline.h"
#include "nr_trace/story.h"

enum {
    WLY_NR_MAX_PERIOD_SLOTS = 160,
    /* What a failed block waits for. In the downlink that depends on its place in the period. */
    WLY_NR_TIMER_UPLINK = 0,
    WLY_NR_TIMER_RLC,
    WLY_NR_TIMER_DOWNLINK,
    WLY_NR_TIMERS = WLY_NR_TIMER_DOWNLINK + WLY_NR_MAX_PERIOD_SLOTS
};

/* What all the rows together show of the gNB's settings. */
struct wly_nr_habits {
    const struct wly_nr_saved *saved;
    const struct wly_nr_places *places;
    int64_t period_slots, uplink_slots; /* of the TDD pattern; 0 if the samples do not show it */
    struct {
        int64_t least, most;
    } timer_slots[WLY_NR_TIMERS]; /* from a failure until the block is due again */
    bool sends_unasked;           /* some UE got a grant without a request or a report before it */
};

struct wly_nr_failure {
    int64_t pid, slot, hi;
    int timer;
    bool is_empty; /* the queue may give such a block up at the end of any step */
};

/* What a link's rows so far leave open. All zero is a link at its reset. */
struct wly_nr_link {
    WLY_ARRAY(struct wly_nr_failure) failures;
    int64_t new_slot;  /* the latest with a new block */
    int64_t processes; /* one more than the highest that it has used */
    int64_t arrived, sent;
    int64_t waited_slots; /* silent ones since its last block, with bytes to send */
    int64_t silent_slot;  /* the latest, of which each mini-slot has a sample */
    bool is_requesting;   /* from an `sr` until its `sr_grant` */
    bool is_owed_grant;   /* from an `sr_grant` until its next new block */
    bool has_reported;    /* its last block left bytes to send */
    bool may_be_known;    /* the gNB may know of its bytes in some other way */
};

/* Both must outlive `habits`. */
void wly_nr_learn_habits(struct wly_nr_habits *habits, const struct wly_nr_saved *saved,
                         const struct wly_nr_places *places,
                         const struct wly_nr_timeline *timeline);

/* Call it for each event of a UE. `links` has its two directions. */
void wly_nr_follow(struct wly_nr_link *links, const struct wly_nr_habits *habits,
                   const struct whylate_nr_event *row);
void wly_nr_link_clear(struct wly_nr_link *link);

/* Call it for each silent sample. */
struct nr_silences wly_nr_infer_silence(struct wly_nr_link *link,
                                        const struct wly_nr_habits *habits,
                                        const struct nr_story *story,
                                        const struct whylate_nr_sample *row);

#endif
