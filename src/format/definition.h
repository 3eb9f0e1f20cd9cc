/* Definitions: the events, exact clocks and properties of a process, as bytes.
 *
 * After a byte for the type come integers as LEB128 varints and terminated strings:
 *
 *     event      kind, place, phase, name, space, child space, description, cause, field count,
 *                then for each field: type, name, unit, description, labels
 *     clock      name, id, period numerator and denominator, phase numerator and denominator
 *     property   key, value
 */
#ifndef WLY_FORMAT_DEFINITION_H
#define WLY_FORMAT_DEFINITION_H

#include <stdbool.h>

#include <whylate/event.h>

enum wly_definition_type {
    WLY_DEFINES_EVENT = 1,
    WLY_DEFINES_CLOCK,
    WLY_DEFINES_PROPERTY
};

struct wly_definition {
    enum wly_definition_type type;
    struct whylate_event event;
    struct whylate_exact_clock clock;
    const char *key, *value;
};

/* Returns the length, and a hash of the bytes. With a NULL `out` it only measures. */
size_t wly_definition_encode(const struct wly_definition *definition, uint8_t *out, uint64_t *hash);
uint64_t wly_definition_hash(const uint8_t *bytes, size_t length);

/* Its text points into `bytes`. Returns false if they are no definition. */
bool wly_definition_decode(const uint8_t *bytes, size_t length, struct wly_definition *definition,
                           struct whylate_field fields[WHYLATE_MAX_FIELDS]);

#endif
