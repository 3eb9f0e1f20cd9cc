/* Functions, lines and variables, from DWARF where there is any and else from the symbol tables. */
#include <dlfcn.h>
#include <dwarf.h>
#include <gelf.h>
#include <inttypes.h>
#include <pthread.h>

#include "collect/evidence/dwarf/inside.h"

#define MAX_INLINED 16U
#define NEIGHBOURS_SEARCHED 16U
#define MAX_FOLDED 4U
#define MAX_NESTING 64U

/* Up to this size a variable is taken to be the lock itself, and the futex's place in it is noise.
 */
#define LARGEST_LOCK_BYTES 56U

struct frames {
    size_t count;
    struct wly_stack_frame items[];
};

static char *(*demangle)(const char *name, char *buffer, size_t *length, int *status);

/* Where a C++ program runs, its library is there. */
static void load_demangler(void)
{
    void *library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_LOCAL);
    library = library ? library : dlopen("libc++abi.so.1", RTLD_LAZY | RTLD_LOCAL);
    demangle = library ? dlsym(library, "__cxa_demangle") : NULL;
}

/* "void ns::f<int>(int) const" becomes "ns::f<int>". */
static char *without_types(char *name)
{
    char *at = strrchr(name, ')');
    if (!at || strstr(at, "::")) {
        return name;
    }
    for (int depth = 0; at > name && (depth += (*at == ')') - (*at == '(')) > 0;) {
        at--;
    }
    *at = '\0';
    bool has_return_type = at > name && at[-1] == '>' && !strstr(name, "operator");
    for (int depth = 0; has_return_type && at-- > name;) {
        depth += (*at == '>' || *at == ')') - (*at == '<' || *at == '(');
        if (*at == ' ' && !depth) {
            return at + 1;
        }
    }
    return name;
}

const char *wly_object_readable_name(struct wly_object *object, const char *symbol)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    char *name = wly_copy_text(symbol);
    size_t length = strlen(name);
    for (const char *const *suffix = (const char *const[]){".constprop", ".isra", ".part.", ".cold",
                                                           ".lto_priv", ".llvm.", "@", NULL};
         *suffix; suffix++) {
        const char *found = strstr(name, *suffix);
        length = found ? WLY_MIN(length, (size_t)(found - name)) : length;
    }
    name[length] = '\0';
    char *demangled = NULL;
    if (strncmp(name, "_Z", 2) == 0 && pthread_once(&once, load_demangler) == 0 && demangle) {
        int status;
        demangled = demangle(name, NULL, NULL, &status);
    }
    uint32_t number = wly_names_add(&object->texts, demangled ? without_types(demangled) : name);
    free(demangled);
    free(name);
    return object->texts.texts.items[number];
}

static int by_start(const void *left, const void *right)
{
    return WLY_COMPARE(((const struct wly_address_range *)left)->start,
                       ((const struct wly_address_range *)right)->start);
}

static void sort(struct wly_address_ranges *ranges)
{
    if (ranges->all.count) {
        qsort(ranges->all.items, ranges->all.count, sizeof *ranges->all.items, by_start);
    }
}

static const struct wly_address_range *range_at(const struct wly_address_ranges *ranges,
                                                uint64_t address)
{
    size_t low = 0;
    for (size_t high = ranges->all.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (ranges->all.items[middle].start <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low && address < ranges->all.items[low - 1].end ? &ranges->all.items[low - 1] : NULL;
}

static void read_symbols(struct wly_object *object, Elf *elf)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        bool has_symbols = gelf_getshdr(section, &header) &&
                           (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM);
        Elf_Data *data = has_symbols ? elf_getdata(section, NULL) : NULL;
        GElf_Sym symbol;
        for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
            const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
            unsigned type = GELF_ST_TYPE(symbol.st_info);
            if (name && *name && symbol.st_size && symbol.st_shndx != SHN_UNDEF &&
                (type == STT_FUNC || type == STT_OBJECT)) {
                *WLY_APPEND(&object->symbols.all) = (struct wly_address_range){
                    symbol.st_value, symbol.st_value + symbol.st_size, {.name = name}};
            }
        }
    }
}

/* Not from .debug_aranges, which clang leaves out. */
static void read_units(struct wly_object *object)
{
    Dwarf_Die unit;
    for (Dwarf_CU *at = NULL;
         dwarf_get_units(object->dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;) {
        Dwarf_Addr base, start, end;
        for (ptrdiff_t next = 0; (next = dwarf_ranges(&unit, next, &base, &start, &end)) > 0;) {
            if (start && end > start) {
                *WLY_APPEND(&object->units.all) =
                    (struct wly_address_range){start, end, {.unit = dwarf_dieoffset(&unit)}};
            }
        }
    }
}

/* The runtime's lines are never shown, and its separate symbols take long to read. */
static void read_names(struct wly_object *object)
{
    object->has_read_names = true;
    if (!object->is_runtime) {
        object->dwarf = dwarf_begin_elf(object->code.elf, DWARF_C_READ, NULL);
    }
    if (!object->is_runtime && !object->dwarf) {
        wly_object_find_debug_file(object);
        object->dwarf =
            object->debug.elf ? dwarf_begin_elf(object->debug.elf, DWARF_C_READ, NULL) : NULL;
    }
    read_symbols(object, object->code.elf);
    read_symbols(object, object->debug.elf);
    sort(&object->symbols);
    if (object->dwarf) {
        read_units(object);
        sort(&object->units);
    }
}

struct scopes {
    Dwarf_Die functions[MAX_INLINED]; /* outermost first */
    size_t count;
};

/* A lambda's code is described inside a class inside a function that does not hold that code. */
static bool find_scopes(Dwarf_Die *parent, uint64_t address, unsigned depth, struct scopes *scopes)
{
    Dwarf_Die child;
    for (int end = depth < MAX_NESTING ? dwarf_child(parent, &child) : 1; !end;
         end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
        if ((is_function || tag == DW_TAG_lexical_block) && dwarf_haspc(&child, address) > 0) {
            if (is_function && scopes->count < MAX_INLINED) {
                scopes->functions[scopes->count++] = child;
            }
            find_scopes(&child, address, depth + 1, scopes);
            return true;
        }
        bool may_hold_functions = tag == DW_TAG_namespace || tag == DW_TAG_structure_type ||
                                  tag == DW_TAG_class_type || tag == DW_TAG_subprogram ||
                                  tag == DW_TAG_lexical_block;
        if (!scopes->count && may_hold_functions &&
            find_scopes(&child, address, depth + 1, scopes)) {
            return true;
        }
    }
    return false;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint64_t number_of(Dwarf_Die *die, unsigned name, uint64_t otherwise)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) == 0 ? number : otherwise;
}

static bool starts_with(const char *text, const char *prefix)
{
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_whylates(const char *name)
{
    return starts_with(name, "whylate_") || starts_with(name, "wly_");
}

/* Such as std::mutex::lock, or the checked read() of _FORTIFY_SOURCE. */
static bool is_from_a_runtime_header(const char *path)
{
    return path && (strstr(path, "/include/c++/") ||
                    (starts_with(path, "/usr/include/") && strstr(path, "/bits/")) ||
                    (starts_with(path, "/usr/lib/") && strstr(path, "intrin.h")));
}

static void add_frame(struct wly_object *object, struct frames *frames, uint64_t address,
                      const char *symbol, const char *path, uint64_t line)
{
    const char *slash = path ? strrchr(path, '/') : NULL;
    const char *function = symbol ? wly_object_readable_name(object, symbol) : NULL;
    frames->items[frames->count++] = (struct wly_stack_frame){
        .function = function,
        .file = slash ? slash + 1 : path,
        .line = (uint32_t)line,
        .is_runtime = object->is_runtime || is_from_a_runtime_header(path) ||
                      is_whylates(function) || starts_with(function, "std::") ||
                      starts_with(function, "__interceptor_") ||
                      (function && strcmp(function, "_start") == 0),
        .object = object->name,
        .address = address,
    };
}

/* GCC calls every inlined lambda "operator()". This gives "main::{lambda at line 13}", and for a
 * local class "main::Less::operator()". The caller frees it. */
static char *name_call_operator(Dwarf_Die *function)
{
    Dwarf_Die declaration = *function;
    Dwarf_Attribute link;
    for (unsigned i = 0;
         i < MAX_NESTING && (dwarf_attr(&declaration, DW_AT_abstract_origin, &link) ||
                             dwarf_attr(&declaration, DW_AT_specification, &link));
         i++) {
        dwarf_formref_die(&link, &declaration);
    }
    Dwarf_Die *scopes = NULL; /* itself, its class, and so on to its unit */
    int count = dwarf_getscopes_die(&declaration, &scopes);
    const char *type = count > 2 ? text_of(&scopes[1], DW_AT_name) : NULL;
    int line = 0;
    char *name = type && *type != '<' ? wly_format_text("%s::operator()", type)
                 : count > 2 && dwarf_decl_line(&scopes[1], &line) == 0
                     ? wly_format_text("{lambda at line %d}", line)
                     : wly_copy_text("operator()");
    for (int i = 2; i < count - 1; i++) {
        const char *outer = text_of(&scopes[i], DW_AT_name);
        if (outer && *outer != '<' && !starts_with(outer, "operator()")) {
            char *longer = wly_format_text("%s::%s", outer, name);
            free(name);
            name = longer;
        }
    }
    free(scopes);
    return name;
}

/* What std::function or std::thread runs is compiled into a function of theirs. Where nothing says
 * what was inlined, the frame is the lambda in that function's name:
 *
 *     std::_Function_handler<void (), main::{lambda()#2}>::_M_invoke      main::{lambda()#2}
 */
static void name_invoked_lambda(struct wly_object *object, struct wly_stack_frame *frame)
{
    const char *name = frame->function;
    bool is_invoker = starts_with(name, "std::_Function_handler<") ||
                      starts_with(name, "std::thread::_State_impl<");
    const char *end = is_invoker ? strrchr(name, '}') : NULL;
    const char *start = end;
    for (int depth = 0; start && start > name && (depth || !strchr("<,", start[-1])); start--) {
        depth += (strchr(">)", start[-1]) != NULL) - (strchr("<(", start[-1]) != NULL);
    }
    start = start && *start == ' ' ? start + 1 : start;
    if (start && start > name && !starts_with(start, "std::")) {
        uint32_t number = wly_names_add_bytes(&object->texts, start, (size_t)(end + 1 - start));
        frame->function = object->texts.texts.items[number];
        frame->is_runtime = object->is_runtime;
        frame->file = NULL;
        frame->line = 0;
    }
}

/* The line table places the innermost function, and each inlined call places its caller. */
static void add_described_frames(struct wly_object *object, Dwarf_Die *unit, uint64_t address,
                                 const char *symbol, struct frames *frames)
{
    struct scopes scopes = {.count = 0};
    find_scopes(unit, address, 0, &scopes);
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    const char *path = row ? dwarf_linesrc(row, NULL, NULL) : NULL;
    int first_line = 0;
    dwarf_lineno(row, &first_line);
    uint64_t line = (uint64_t)first_line;
    Dwarf_Files *files = NULL;
    dwarf_getsrcfiles(unit, &files, NULL);
    if (!scopes.count) {
        add_frame(object, frames, address, symbol, path, line);
        name_invoked_lambda(object, frames->items);
    }
    while (scopes.count) {
        Dwarf_Die *function = &scopes.functions[--scopes.count];
        const char *name = text_of(function, DW_AT_linkage_name);
        name = !name && !scopes.count && starts_with(symbol, "_Z") ? symbol : name;
        name = name ? name : text_of(function, DW_AT_name);
        char *qualified = starts_with(name, "operator()") && !is_from_a_runtime_header(path)
                              ? name_call_operator(function)
                              : NULL;
        add_frame(object, frames, address, qualified ? qualified : name, path, line);
        free(qualified);
        path = dwarf_filesrc(files, number_of(function, DW_AT_call_file, UINT32_MAX), NULL, NULL);
        line = number_of(function, DW_AT_call_line, 0);
    }
}

/* Where the probe library is linked in, its static functions have no prefix. They lie between those
 * that have, and the program's own code between _start and the library. */
static bool lies_within_whylate(const struct wly_object *object,
                                const struct wly_address_range *symbol)
{
    const struct wly_address_range *symbols = object->symbols.all.items;
    size_t index = (size_t)(symbol - symbols);
    bool has_one_before = false;
    for (size_t i = index + 1; i-- > 0 && index - i < NEIGHBOURS_SEARCHED && !has_one_before;) {
        if (strcmp(symbols[i].name, "_start") == 0 || strcmp(symbols[i].name, "main") == 0) {
            return false;
        }
        has_one_before = is_whylates(symbols[i].name) && !strchr(symbols[i].name, '.');
    }
    for (size_t i = index;
         has_one_before && i < WLY_MIN(object->symbols.all.count, index + NEIGHBOURS_SEARCHED);
         i++) {
        if (is_whylates(symbols[i].name)) {
            return true;
        }
    }
    return false;
}

/* Compilers and linkers keep one copy of functions whose code is the same, and nothing then says
 * which was called. A name within another, as "read" is in "__read", is a mere alias. */
static void name_folded_functions(struct wly_object *object, const struct wly_address_range *symbol,
                                  struct wly_stack_frame *frame)
{
    for (unsigned tried = 0; frame->function && symbol >= object->symbols.all.items + 1 &&
                             symbol[-1].start == symbol->start && tried < MAX_FOLDED;
         tried++, symbol--) {
        for (const struct wly_address_range *each = symbol; each >= symbol - 1; each--) {
            const char *name = wly_object_readable_name(object, each->name);
            if (!strstr(frame->function, name) && !strstr(name, frame->function)) {
                char *both = wly_format_text("%s or %s", frame->function, name);
                uint32_t number = wly_names_add(&object->texts, both);
                free(both);
                frame->function = object->texts.texts.items[number];
                frame->file = NULL;
                frame->line = 0;
            }
        }
    }
}

const struct wly_stack_frame *wly_object_frames(struct wly_object *object, uint64_t address,
                                                size_t *count)
{
    if (!object->has_read_names) {
        read_names(object);
    }
    struct frames *frames = wly_map_get_pointer(&object->frames, address, 0);
    if (!frames) {
        frames = wly_allocate(1, sizeof *frames + MAX_INLINED * sizeof *frames->items);
        const struct wly_address_range *symbol = range_at(&object->symbols, address);
        const struct wly_address_range *range = range_at(&object->units, address);
        Dwarf_Die unit;
        if (range && dwarf_offdie(object->dwarf, range->unit, &unit)) {
            add_described_frames(object, &unit, address, symbol ? symbol->name : NULL, frames);
        } else {
            add_frame(object, frames, address, symbol ? symbol->name : NULL, NULL, 0);
            /* In a static program, what was not compiled with it is its C library. */
            frames->items->is_runtime |= (object->is_static && object->units.all.count) ||
                                         (symbol && lies_within_whylate(object, symbol));
            name_invoked_lambda(object, frames->items);
        }
        if (symbol && !object->is_runtime) {
            name_folded_functions(object, symbol, &frames->items[frames->count - 1]);
        }
        frames = wly_resize(frames, 1, sizeof *frames + frames->count * sizeof *frames->items);
        if (object->frames.count == WLY_MAX_CACHED_ADDRESSES) {
            wly_object_forget(&object->frames);
        }
        wly_map_put(&object->frames, address, 0, (uintptr_t)frames);
    }
    *count = frames->count;
    return frames->items;
}

char *wly_object_variable(struct wly_object *object, uint64_t address)
{
    if (!object->has_read_names) {
        read_names(object);
    }
    const struct wly_address_range *symbol = range_at(&object->symbols, address);
    if (!symbol) {
        return NULL;
    }
    const char *name = wly_object_readable_name(object, symbol->name);
    int length = (int)strcspn(name, "."); /* a function's static variable is numbered: "lock.0" */
    return symbol->end - symbol->start <= LARGEST_LOCK_BYTES
               ? wly_format_text("%.*s", length, name)
               : wly_format_text("%.*s+%" PRIu64, length, name, address - symbol->start);
}
