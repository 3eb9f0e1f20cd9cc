/* Where a saved frame's bytes lay when they were sent. The QoS scheduler moves frames that have not
 * begun, and no row marks a move: only the row that ends a frame has its final range. */
#ifndef WLY_IMPORT_NR_PLACES_H
#define WLY_IMPORT_NR_PLACES_H

#include "base/map.h"
#include "import/nr/saved.h"

struct wly_nr_places {
    struct wly_map endings;   /* by link and frame, to the row that ends it */
    struct wly_map reordered; /* the links on which a frame moved */
};

struct wly_nr_place {
    int64_t lo, hi;
};

/* Returns the number of frames whose place is unknown. `saved` must outlive `places`. */
size_t wly_nr_places_find(struct wly_nr_places *places, const struct wly_nr_saved *saved);

/* An unknown place lies past every block. */
struct wly_nr_place wly_nr_place_of(const struct wly_nr_places *places,
                                    const struct whylate_nr_event *arrival);

void wly_nr_places_free(struct wly_nr_places *places);

#endif
