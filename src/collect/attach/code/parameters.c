/* What DWARF tells of a function: where its parameters are, and whether it has been inlined. */
#include <dwarf.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "collect/attach/code/inside.h"

#define MAX_NESTING 128U
#define MAX_ORIGINS 8U

/* rdi, rsi, rdx, rcx, r8 and r9. */
static const uint8_t argument_registers[] = {5, 4, 1, 2, 8, 9};
#define VECTOR_ARGUMENTS 8U

static Dwarf *dwarf_of(struct wly_code *code)
{
    if (!code->has_sought_dwarf) {
        struct wly_object *object = code->object;
        code->has_sought_dwarf = true;
        code->dwarf = dwarf_begin_elf(object->debug.elf ? object->debug.elf : object->code.elf,
                                      DWARF_C_READ, NULL);
    }
    return code->dwarf;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint64_t number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number);
    return number;
}

/* A C++ function that is private to its file may have only its last name. */
static bool describes(struct wly_code *code, Dwarf_Die *function, const char *name)
{
    const char *symbol = text_of(function, DW_AT_linkage_name);
    const char *colon = strrchr(name, ':');
    const char *own = symbol ? NULL : text_of(function, DW_AT_name);
    const char *last = colon ? colon + 1 : name;
    size_t length = strlen(last);
    return symbol ? wly_code_is_named(code, symbol, name)
                  : own && strncmp(own, last, length) == 0 && strchr("<", own[length]);
}

/* Copies within the function itself, as of its recursive calls, are timed as part of it. */
static size_t count_copies(struct wly_code *code, Dwarf_Die *parent, const char *name,
                           unsigned depth)
{
    size_t count = 0;
    Dwarf_Die child;
    for (int end = depth < MAX_NESTING ? dwarf_child(parent, &child) : 1; !end;
         end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        bool is_it = (tag == DW_TAG_inlined_subroutine ||
                      (tag == DW_TAG_subprogram && !dwarf_hasattr(&child, DW_AT_declaration))) &&
                     describes(code, &child, name);
        count +=
            is_it ? tag == DW_TAG_inlined_subroutine : count_copies(code, &child, name, depth + 1);
    }
    return count;
}

size_t wly_code_count_inlined(struct wly_code *code, const char *name)
{
    size_t count = 0;
    Dwarf_Die unit;
    for (Dwarf_CU *at = NULL;
         dwarf_of(code) && dwarf_get_units(code->dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;) {
        count += count_copies(code, &unit, name, 0);
    }
    return count;
}

struct sought {
    uint64_t address;
    Dwarf_Die function;
    bool is_found;
};

static int consider(Dwarf_Die *function, void *context)
{
    struct sought *sought = context;
    if (dwarf_haspc(function, sought->address) > 0) {
        sought->function = *function;
        sought->is_found = true;
    }
    return sought->is_found ? DWARF_CB_ABORT : DWARF_CB_OK;
}

static bool find_function(struct wly_code *code, struct sought *sought)
{
    Dwarf_Die unit;
    for (Dwarf_CU *at = NULL;
         !sought->is_found && dwarf_of(code) &&
         dwarf_get_units(code->dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;) {
        if (dwarf_haspc(&unit, sought->address) > 0 &&
            dwarf_srclang(&unit) != DW_LANG_Mips_Assembler) {
            dwarf_getfuncs(&unit, consider, sought, 0);
        }
    }
    return sought->is_found;
}

static Dwarf_Die origin_of(Dwarf_Die die)
{
    Dwarf_Attribute attribute;
    Dwarf_Die origin;
    for (unsigned i = 0;
         i < MAX_ORIGINS &&
         dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &attribute), &origin);
         i++) {
        die = origin;
    }
    return die;
}

enum passing {
    IN_REGISTER,
    IN_VECTOR,
    OTHERWISE,
    NOTHING
};

/* Of a parameter, or of what a function returns. Fills in the size and the sign. */
static enum passing passing_of(Dwarf_Die *die, struct wly_fetch *fetch)
{
    Dwarf_Attribute attribute;
    Dwarf_Die type;
    if (!dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), &type) ||
        dwarf_peel_type(&type, &type) != 0) {
        return NOTHING;
    }
    int tag = dwarf_tag(&type);
    bool is_pointer = tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
                      tag == DW_TAG_rvalue_reference_type;
    int bytes = is_pointer ? 8 : dwarf_bytesize(&type);
    uint64_t encoding = number_of(&type, DW_AT_encoding);
    fetch->bytes = bytes >= 1 && bytes <= 8 ? (uint8_t)bytes : 0;
    fetch->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
    if (!fetch->bytes || encoding == DW_ATE_complex_float ||
        !(is_pointer || tag == DW_TAG_base_type || tag == DW_TAG_enumeration_type)) {
        return OTHERWISE;
    }
    return encoding == DW_ATE_float ? IN_VECTOR : IN_REGISTER;
}

static void fetch_argument(struct wly_fetch *fetch, unsigned index)
{
    const unsigned count = WLY_COUNT_OF(argument_registers);
    if (index < count) {
        wly_fetch_numbered_register(fetch, argument_registers[index]);
    } else {
        snprintf(fetch->text, sizeof fetch->text, "+%u(%%sp)", 8 * (index - count + 1));
    }
}

/* Where the compiler says that it is at the first instruction. Without optimisation it names only
 * the place to which the function will copy it. */
static bool fetch_as_described(struct sought *sought, Dwarf_Die *declared, struct wly_fetch *fetch)
{
    Dwarf_Die child;
    for (int end = dwarf_child(&sought->function, &child); !end;
         end = dwarf_siblingof(&child, &child)) {
        Dwarf_Attribute attribute;
        Dwarf_Op *operations;
        size_t count;
        if (origin_of(child).addr != declared->addr) {
            continue;
        }
        if (dwarf_hasattr(&child, DW_AT_const_value)) {
            snprintf(fetch->text, sizeof fetch->text, "\\%" PRIu64,
                     number_of(&child, DW_AT_const_value));
            return true;
        }
        if (dwarf_getlocation_addr(dwarf_attr(&child, DW_AT_location, &attribute), sought->address,
                                   &operations, &count, 1) == 1 &&
            count == 1 && operations->atom >= DW_OP_reg0 &&
            memchr(argument_registers, operations->atom - DW_OP_reg0, sizeof argument_registers)) {
            wly_fetch_numbered_register(fetch, operations->atom - DW_OP_reg0);
            return true;
        }
    }
    return false;
}

/* Returns NULL, or why it cannot be read. */
static const char *fetch_parameter(struct sought *sought, const struct wly_wanted *wanted,
                                   bool is_clone, struct wly_fetch *fetch)
{
    Dwarf_Die origin = origin_of(sought->function);
    /* A structure may be passed or returned in any number of registers. */
    bool follows_convention =
        !is_clone && passing_of(&origin, fetch) != OTHERWISE &&
        number_of(&sought->function, DW_AT_calling_convention) <= DW_CC_normal;
    unsigned counts[NOTHING + 1] = {0};
    unsigned number = 0;
    Dwarf_Die child;
    for (int end = dwarf_child(&origin, &child); !end; end = dwarf_siblingof(&child, &child)) {
        if (dwarf_tag(&child) != DW_TAG_formal_parameter) {
            continue;
        }
        const char *name = text_of(&child, DW_AT_name);
        enum passing passing = passing_of(&child, fetch);
        if (++number != wanted->argument &&
            !(wanted->id == WLY_ID_PARAMETER && name && strcmp(name, wanted->id_text) == 0)) {
            counts[passing]++;
            continue;
        }
        if (passing == IN_VECTOR || !fetch->bytes) {
            return "it is no integer or pointer";
        }
        if (fetch_as_described(sought, &child, fetch)) {
            return NULL;
        }
        fetch_argument(fetch, counts[IN_REGISTER]);
        return follows_convention && passing == IN_REGISTER && !counts[OTHERWISE] &&
                       counts[IN_VECTOR] <= VECTOR_ARGUMENTS
                   ? NULL
                   : "the compiler has not said where it is as the call begins";
    }
    return "the function has no such parameter";
}

int wly_code_find_id(struct wly_code *code, const struct wly_wanted *wanted,
                     struct wly_entry_point *entry, struct whylate_error *error)
{
    const char *symbol = entry->symbol->name;
    bool is_clone = strstr(symbol, ".constprop") || strstr(symbol, ".isra") ||
                    strstr(symbol, ".specialized") || strstr(symbol, ".argprom");
    struct sought sought = {.address = entry->symbol->address};
    const char *why_not = NULL;
    if (wanted->id != WLY_ID_ARGUMENT && wanted->id != WLY_ID_PARAMETER) {
        entry->id = wanted->fetch;
    } else if (find_function(code, &sought)) {
        why_not = fetch_parameter(&sought, wanted, is_clone, &entry->id);
    } else if (is_clone) {
        why_not = "the compiler has changed the arguments of this copy, and only -g tells how";
    } else if (wanted->id == WLY_ID_PARAMETER) {
        why_not = "only a build with -g has the names of parameters";
    } else {
        entry->id.bytes = 8;
        fetch_argument(&entry->id, wanted->argument - 1);
    }
    return why_not ? wly_fail(error,
                              "%s@%s cannot be read in %s (%.100s): %s; give another id, or the "
                              "register that holds it, as @%%REGISTER",
                              wanted->name, wanted->id_text, code->object->name, symbol, why_not)
                   : 0;
}
