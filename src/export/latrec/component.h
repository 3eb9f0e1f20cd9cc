/* One of latrec's per-component tables: a row for each seq of each leg, a column for each stage.
 *
 * Rows follow its converter, which knows no processes and lets no row expire. Any later record can
 * therefore change any row, and all of them are held until the end.
 */
#ifndef WLY_EXPORT_LATREC_COMPONENT_H
#define WLY_EXPORT_LATREC_COMPONENT_H

#include <stdio.h>

#include "base/bytes.h"
#include "import/latrec/input.h"

struct wly_latrec_component;

struct wly_latrec_component *wly_latrec_component_new(void);

/* `name` numbers the ring's name, which is the key of records whose seq is 0. */
void wly_latrec_component_add(struct wly_latrec_component *component,
                              const struct wly_latrec_record *record, uint32_t name,
                              uint32_t process);

bool wly_latrec_component_has_rows(const struct wly_latrec_component *component);

/* The rows of a leg that hold stamps of more than one message. */
uint64_t wly_latrec_component_mixed_rows(const struct wly_latrec_component *component, int leg);

void wly_latrec_component_write(const struct wly_latrec_component *component, FILE *file);
void wly_latrec_component_free(struct wly_latrec_component *component);

#endif
