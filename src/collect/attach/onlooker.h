/* Copies what a running program records under WHYLATE_DIR, from now on. It only reads the rings, so
 * the program's own capture, and its collector if it has one, notice nothing. */
#ifndef WLY_COLLECT_ATTACH_ONLOOKER_H
#define WLY_COLLECT_ATTACH_ONLOOKER_H

#include "collect/attach/stand_in.h"

struct wly_onlooker;

/* NULL if neither the process nor a descendant records. */
struct wly_onlooker *wly_onlooker_new(uint32_t pid);
void wly_onlooker_free(struct wly_onlooker *onlooker);

/* Whether one of them records into this directory. */
bool wly_onlooker_records_into(const struct wly_onlooker *onlooker, const char *path);

/* Returns how many processes it is copying. */
size_t wly_onlooker_serve(struct wly_onlooker *onlooker, struct wly_feeding *feeding);
void wly_onlooker_finish(struct wly_onlooker *onlooker, struct wly_feeding *feeding);

#endif
