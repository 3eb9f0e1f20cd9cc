/* What the files that read code share. Addresses are the file's own, before it is loaded. */
#ifndef WLY_COLLECT_ATTACH_CODE_INSIDE_H
#define WLY_COLLECT_ATTACH_CODE_INSIDE_H

#include <gelf.h>

#include "collect/attach/sites.h"
#include "collect/evidence/dwarf/inside.h"

struct wly_symbol {
    uint64_t address, bytes;
    const char *name;
    uint8_t type;
};

struct wly_code {
    struct wly_object *object;
    WLY_ARRAY(struct wly_symbol) symbols; /* by address */
    Dwarf *dwarf;
    bool has_sought_dwarf;
    struct wly_map site_numbers; /* plus 1, by offset, of those that are being gathered */
};

/* A function, or a part of one that lies apart. */
struct wly_extent {
    uint64_t start, end;
};

/* file.c */

Elf_Scn *wly_code_section(Elf *elf, const char *name, GElf_Shdr *header);

/* The file's bytes at an address, and how many its section has from there; or NULL. */
const uint8_t *wly_code_bytes(struct wly_code *code, uint64_t address, size_t *count);
bool wly_code_offset(struct wly_code *code, uint64_t address, uint64_t *offset);
bool wly_code_address(struct wly_code *code, uint64_t offset, uint64_t *address);
bool wly_code_extent(struct wly_code *code, uint64_t address, struct wly_extent *extent);
bool wly_code_is_in_plt(struct wly_code *code, uint64_t address);

/* Whether the unwinding tables say that there is more on the stack than the return address. */
bool wly_code_has_frame(struct wly_code *code, uint64_t address);
bool wly_code_is_named(struct wly_code *code, const char *symbol, const char *name);

/* The site at an address, which is added if it is new. */
struct wly_site *wly_code_site(struct wly_code *code, struct wly_sites *sites, uint64_t address);

/* instructions.c */

enum wly_flow {
    WLY_FLOWS_ON,
    WLY_CALLS,
    WLY_RETURNS,
    WLY_JUMPS,
    WLY_JUMPS_ANYWHERE
};

struct wly_instruction {
    uint64_t address;
    uint64_t target; /* of a direct call or jump */
    uint8_t length, flow;
    uint8_t condition; /* as in a site */
    bool can_be_probed;
    bool can_be_passed; /* it changes no general register, so a probe may go after it instead */
};

struct wly_instructions {
    WLY_ARRAY(struct wly_instruction) all;
};

/* False unless all of it is certainly code: a breakpoint in anything else would corrupt it. */
bool wly_code_decode(struct wly_code *code, struct wly_extent extent,
                     struct wly_instructions *instructions);

/* The one that starts at an address, or NULL. */
const struct wly_instruction *wly_instruction_at(const struct wly_instructions *instructions,
                                                 uint64_t address);

/* The first from an address on that can take its probe, or NULL. */
const struct wly_instruction *wly_instruction_to_probe(const struct wly_instructions *instructions,
                                                       uint64_t address);

/* exits.c */

struct wly_entry_point {
    const struct wly_symbol *symbol;
    uint32_t wanted;
    struct wly_fetch id;
    uint8_t destructor;
};

/* Adds the sites of these functions, and of all that they may end in. */
int wly_code_add_functions(struct wly_code *code, const struct wly_entry_point *entries,
                           size_t count, struct wly_search *search, struct wly_sites *sites,
                           struct whylate_error *error);

/* parameters.c */

int wly_code_find_id(struct wly_code *code, const struct wly_wanted *wanted,
                     struct wly_entry_point *entry, struct whylate_error *error);

/* usdt.c */

/* Returns how many it has added, or -1. */
int wly_code_add_marks(struct wly_code *code, const struct wly_wanted *wanted, uint32_t number,
                       struct wly_sites *sites, struct whylate_error *error);
void wly_code_list_marks(struct wly_code *code, struct wly_names *names);

#endif
