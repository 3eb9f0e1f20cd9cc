/* A CTF event's payload as the fields of a record. */
#ifndef WLY_IMPORT_CTF_FIELDS_H
#define WLY_IMPORT_CTF_FIELDS_H

#include <babeltrace2/babeltrace.h>

#include "stream/source.h"

#define WLY_CTF_MAX_HEX_BYTES 32

/* Numbers, strings, and short arrays of bytes as hexadecimal text. The members of a structure are
 * called "outer.inner". Other arrays, variants and options are left out. */
struct wly_ctf_fields {
    uint32_t count;
    uint64_t values[WHYLATE_MAX_FIELDS];
    struct whylate_field fields[WHYLATE_MAX_FIELDS];
    char hex[WHYLATE_MAX_FIELDS][2 * WLY_CTF_MAX_HEX_BYTES + 1];
};

/* Sets the values, which last as long as `event`. With a source, also sets the fields. */
void wly_ctf_read_fields(struct wly_ctf_fields *fields, const bt_event *event,
                         struct wly_source *source);

/* A member of a structure that may be NULL, or else `absent`. */
int64_t wly_ctf_integer(const bt_field *structure, const char *name, int64_t absent);
const char *wly_ctf_text(const bt_field *structure, const char *name, const char *absent);

#endif
