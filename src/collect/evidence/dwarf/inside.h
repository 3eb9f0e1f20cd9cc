/* An object's insides, for the files that read it. */
#ifndef WLY_COLLECT_EVIDENCE_DWARF_INSIDE_H
#define WLY_COLLECT_EVIDENCE_DWARF_INSIDE_H

#include <elfutils/libdw.h>

#include "base/names.h"
#include "collect/evidence/object.h"

struct wly_elf {
    int file;
    Elf *elf; /* NULL if there is none */
};

/* A symbol, or the code of a compilation unit. */
struct wly_address_range {
    uint64_t start, end;
    union {
        const char *name;
        Dwarf_Off unit;
    };
};

struct wly_address_ranges {
    WLY_ARRAY(struct wly_address_range) all; /* by start */
};

struct wly_object {
    char *path;
    const char *name; /* within the path */
    struct wly_elf code, debug;
    bool is_runtime, is_static;
    Dwarf_CFI *unwinding;
    struct wly_map rules;       /* Dwarf_Frame by address */
    struct wly_map frame_sizes; /* see prologue.c */

    bool has_read_names;
    Dwarf *dwarf;
    struct wly_address_ranges symbols, units;
    struct wly_map frames; /* by address */
    struct wly_names texts;
};

/* Finds the separate file of symbols that belongs to the object, if there is one. */
void wly_object_find_debug_file(struct wly_object *object);

/* Demangled, and without the suffix of a compiler's clone, as in "parse.constprop.0", or of a
 * symbol's version. It lasts as long as the object. */
const char *wly_object_readable_name(struct wly_object *object, const char *symbol);

/* NULL if the tables have none. Valid until the next call. */
Dwarf_Frame *wly_object_rules(struct wly_object *object, uint64_t address);

/* Never on AArch64, where a blocked thread also hides its link register. */
bool wly_counts_from_frame_pointer(Dwarf_Frame *rules);

/* How far the frame pointer is above the stack pointer there, if the function's code tells. Unless
 * `callee` is 0, the caller's call must be one of that address. */
bool wly_object_frame_bytes(struct wly_object *object, uint64_t address, uint64_t *bytes,
                            uint64_t *callee);

/* Empties a map whose values are pointers from malloc(). */
void wly_object_forget(struct wly_map *cache);

#define WLY_MAX_CACHED_ADDRESSES 16384U

#endif
