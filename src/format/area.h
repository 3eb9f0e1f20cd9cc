/* Adding definitions to a recorder's area, from its own process or from outside. */
#ifndef WLY_FORMAT_AREA_H
#define WLY_FORMAT_AREA_H

#include "format/definition.h"
#include "format/ring.h"

/* The number of a definition, which is added if it is new, or -ENOSPC. `is_slow` keeps an event off
 * the inline path. It takes no lock, and makes no system call unless shared memory is short. */
int wly_area_define(struct wly_area *area, const struct wly_definition *definition, bool is_slow);

/* Whether there are pages for this part of the definitions, which are asked for if need be. */
bool wly_area_commit_definitions(struct wly_area *area, uint32_t offset, size_t bytes);

/* Decodes a definition, with room for its fields. False unless it is whole, and an event's. */
bool wly_area_event(const struct wly_area *area, uint32_t number, struct wly_definition *definition,
                    struct whylate_field fields[WHYLATE_MAX_FIELDS]);

/* The word that lies before a definition, for the rules' use; NULL until the definition is whole.
 */
static inline uint64_t *wly_area_facts(struct wly_area *area, uint32_t number)
{
    uint32_t offset = __atomic_load_n(&area->offsets[number], __ATOMIC_SEQ_CST) - 1;
    bool is_inside =
        offset >= sizeof(uint64_t) && offset <= WLY_DEFINITION_BYTES && offset % 8 == 0;
    return is_inside ? (uint64_t *)&area->definitions[offset] - 1 : NULL;
}

#endif
