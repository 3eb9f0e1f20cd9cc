/* The functions and USDT probes that the user has named, and where their ids are. */
#ifndef WLY_COLLECT_ATTACH_WANTED_H
#define WLY_COLLECT_ATTACH_WANTED_H

#include <stdbool.h>
#include <stdint.h>

#include <whylate/error.h>

#include "base/memory.h"

#define WLY_MAX_WANTED 32U
#define WLY_MAX_WANTED_NAME_BYTES 200U

/* How the kernel reads a value when a probe is hit. */
struct wly_fetch {
    char text[40]; /* in its own notation, such as "%di" or "+8(%sp)"; "" for none */
    uint8_t bytes;
    bool is_signed;
};

enum wly_id_source {
    WLY_ID_COUNTED, /* each call is a message of its own */
    WLY_ID_THREAD,
    WLY_ID_REGISTER,
    WLY_ID_ARGUMENT, /* by number */
    WLY_ID_PARAMETER /* by name */
};

struct wly_wanted {
    char *name; /* PROVIDER:NAME for a USDT probe */
    bool is_usdt;
    enum wly_id_source id;
    const char *id_text; /* within the memory of `name` */
    unsigned argument;   /* from 1 */
    struct wly_fetch fetch;
};

struct wly_wanteds {
    WLY_ARRAY(struct wly_wanted) all;
};

/* `text` is NAME or NAME@ID. */
int wly_wanteds_add(struct wly_wanteds *wanteds, const char *text, bool is_usdt,
                    struct whylate_error *error);

/* Whether they make sense together. */
int wly_wanteds_check(const struct wly_wanteds *wanteds, struct whylate_error *error);
void wly_wanteds_free(struct wly_wanteds *wanteds);

/* From a register's name, such as "edi". False if it is none that the kernel can read. */
bool wly_fetch_register(struct wly_fetch *fetch, const char *name, size_t length);

/* By its number in DWARF, which must be below 16. */
void wly_fetch_numbered_register(struct wly_fetch *fetch, unsigned number);

/* What was read, cut to its size. */
uint64_t wly_fetched(const struct wly_fetch *fetch, uint64_t word);

#endif
