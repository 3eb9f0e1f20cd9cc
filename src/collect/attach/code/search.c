/* From the names that the user gave to a file's functions, and what may be missed of their calls.
 */
#include <string.h>

#include "base/error.h"
#include "base/units.h"
#include "collect/attach/code/inside.h"

/* Overloads, instances of templates and clones, in one file. */
#define MAX_ENTRY_POINTS 512U

struct entry_points {
    WLY_ARRAY(struct wly_entry_point) all;
};

static bool is_go(struct wly_code *code)
{
    GElf_Shdr header;
    return wly_code_section(code->object->code.elf, ".go.buildinfo", &header) ||
           wly_code_section(code->object->code.elf, ".note.go.buildid", &header);
}

/* A name within another, as "read" is in "__read", is a mere alias. */
static void note_folding(struct wly_code *code, const struct wly_symbol *symbol, const char *name,
                         struct wly_notes *notes)
{
    const struct wly_symbol *other = symbol;
    while (other > code->symbols.items && other[-1].address == symbol->address) {
        other--;
    }
    for (; other < code->symbols.items + code->symbols.count && other->address == symbol->address;
         other++) {
        const char *its_name = wly_object_readable_name(code->object, other->name);
        if (!wly_code_is_named(code, other->name, name) &&
            !strstr(its_name, name + strspn(name, "_")) && !strstr(name, its_name)) {
            wly_note(&notes->warnings,
                     wly_format_text("%s and %.200s are the same code in %s, so calls of both are "
                                     "recorded as %s",
                                     name, its_name, code->object->name, name));
            return;
        }
    }
}

static void note_copies(struct wly_code *code, const char *name, size_t copies,
                        struct wly_notes *notes)
{
    wly_note(&notes->omissions,
             wly_format_text("%s is inlined in %s place%s in %s, and calls from there are not "
                             "recorded; mark it __attribute__((noinline)), or name its caller",
                             name, copies ? wly_count(copies).text : "some", wly_plural(copies),
                             code->object->name));
}

void wly_code_note_inlining(struct wly_code *code, const char *name, struct wly_notes *notes)
{
    size_t copies = wly_code_count_inlined(code, name);
    if (copies) {
        note_copies(code, name, copies, notes);
    }
}

/* f.part.0 is the rest of an f whose beginning may have been inlined. */
static void note_inlining(struct wly_code *code, const char *name, bool is_split,
                          struct wly_notes *notes)
{
    wly_code_note_inlining(code, name, notes);
    if (!code->dwarf && is_split) {
        note_copies(code, name, 0, notes);
    } else if (!code->dwarf) {
        wly_note(&notes->warnings,
                 wly_format_text("%s has no debug information, so it is unknown whether it also "
                                 "has inlined copies, whose calls are not recorded",
                                 code->object->name));
    }
}

/* Their mangled names end in D0Ev if they delete, and otherwise in D1Ev or D2Ev. */
static void mark_destructor(const struct wly_wanted *wanted, struct wly_entry_point *entry)
{
    if (strstr(wanted->name, "::~")) {
        const char *symbol = entry->symbol->name;
        size_t length = strcspn(symbol, ".@");
        bool deletes = length > 4 && strncmp(symbol + length - 4, "D0Ev", 4) == 0;
        entry->destructor = deletes ? WLY_DELETING_DESTRUCTOR : WLY_PLAIN_DESTRUCTOR;
        if (!*entry->id.text) {
            wly_fetch_register(&entry->id, "rdi", strlen("rdi"));
        }
    }
}

/* Returns whether it has any, or -1. */
static int find_function(struct wly_code *code, struct wly_search *search, uint32_t number,
                         struct entry_points *entries, struct whylate_error *error)
{
    const struct wly_wanted *wanted = &search->wanteds->all.items[number];
    const char *file = code->object->name;
    bool is_split = false;
    uint64_t previous = 0;
    for (size_t i = 0; i < code->symbols.count; i++) {
        struct wly_entry_point entry = {&code->symbols.items[i], number, {"", 0, false}, 0};
        const char *symbol = entry.symbol->name;
        if (entry.symbol->type == STT_OBJECT || entry.symbol->address == previous ||
            !wly_code_is_named(code, symbol, wanted->name) || strstr(symbol, ".cold")) {
            continue;
        }
        if (strstr(symbol, ".part.")) {
            is_split = true;
            continue;
        }
        if (is_go(code)) {
            return wly_fail(error,
                            "%s is a Go program, whose stacks move, so a call cannot be matched "
                            "with its return; Go's own runtime/trace can time it",
                            file);
        }
        if (entry.symbol->type == STT_GNU_IFUNC || strstr(symbol, ".resolver")) {
            return wly_fail(error,
                            "%s in %s only chooses one of several versions as the program starts; "
                            "name that version, or a function that calls it",
                            wanted->name, file);
        }
        if (entries->all.count == MAX_ENTRY_POINTS) {
            return wly_fail(error, "%s names more than %u functions in %s; give a mangled name",
                            wanted->name, MAX_ENTRY_POINTS, file);
        }
        if (wly_code_find_id(code, wanted, &entry, error) < 0) {
            return -1;
        }
        mark_destructor(wanted, &entry);
        note_folding(code, entry.symbol, wanted->name, &search->notes);
        *WLY_APPEND(&entries->all) = entry;
        previous = entry.symbol->address;
    }
    if (previous) {
        note_inlining(code, wanted->name, is_split, &search->notes);
    }
    return previous != 0;
}

int wly_code_find(struct wly_code *code, struct wly_search *search, struct wly_sites *sites,
                  struct whylate_error *error)
{
    struct entry_points entries = {0};
    int result = 0;
    for (uint32_t i = 0; i < search->wanteds->all.count && result >= 0; i++) {
        const struct wly_wanted *wanted = &search->wanteds->all.items[i];
        result = wanted->is_usdt ? wly_code_add_marks(code, wanted, i, sites, error)
                                 : find_function(code, search, i, &entries, error);
        search->found |= (uint32_t)(result > 0) << i;
    }
    if (result >= 0 && entries.all.count) {
        result = wly_code_add_functions(code, entries.all.items, entries.all.count, search, sites,
                                        error);
    }
    free(entries.all.items);
    return result < 0 ? -1 : 0;
}

void wly_code_list_names(struct wly_code *code, bool of_usdt, struct wly_names *names)
{
    if (of_usdt) {
        wly_code_list_marks(code, names);
    }
    for (size_t i = 0; i < code->symbols.count && !of_usdt; i++) {
        if (code->symbols.items[i].type == STT_FUNC) {
            wly_names_add(names,
                          wly_object_readable_name(code->object, code->symbols.items[i].name));
        }
    }
}
