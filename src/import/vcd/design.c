#include "import/vcd/design.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/error.h"
#include "base/hash.h"
#include "base/words.h"

#define MAX_SECTION_WORDS 6

/* The words of a declaration, up to its $end. */
struct section {
    char words[MAX_SECTION_WORDS][WLY_VCD_MAX_NAME_BYTES];
    int count;
};

static int fail_at(const struct wly_tokens *tokens, const char *what)
{
    return tokens->has_failed ? -1
                              : wly_fail(tokens->error, "%s: line %" PRIu64 ": %s", tokens->path,
                                         wly_tokens_line(tokens), what);
}

static int fail_at_end(const struct wly_tokens *tokens)
{
    return fail_at(tokens, "the file ends before $enddefinitions; check that its writer finished");
}

static int read_section(struct wly_tokens *tokens, struct section *section)
{
    section->count = 0;
    struct wly_token token;
    while (wly_token_next(tokens, &token)) {
        if (wly_token_is(token, "$end")) {
            return 0;
        }
        if (token.length >= WLY_VCD_MAX_NAME_BYTES) {
            return fail_at(tokens, "a name is longer than 1,023 bytes; dump fewer scopes");
        }
        if (section->count < MAX_SECTION_WORDS) {
            *wly_put(section->words[section->count++], token.text, token.length) = '\0';
        }
    }
    return fail_at_end(tokens);
}

static uint64_t folded_hash(const char *name)
{
    uint64_t hash = 0;
    for (; *name; name++) {
        hash = wly_mix(hash, (uint64_t)tolower((unsigned char)*name));
    }
    return hash;
}

static const char *keep(struct wly_vcd_design *design, const char *name)
{
    const uint32_t number = wly_names_add(&design->names, name);
    return design->names.texts.items[number];
}

static int read_timescale(struct wly_vcd_design *design, const struct wly_tokens *tokens,
                          const struct section *section)
{
    char *unit = NULL;
    const uint64_t count = section->count ? strtoull(section->words[0], &unit, 10) : 0;
    if (unit && strncmp(unit, ".0", 2) == 0) {
        unit += 1 + strspn(unit + 1, "0");
    }
    const char *name = unit && *unit ? unit : section->count > 1 ? section->words[1] : "";
    const int thousands = wly_word_index(name, "s ms us ns ps fs as");
    if (count == 0 || count > 1000000 || thousands < 0) {
        return fail_at(tokens, "$timescale is not a whole number and a unit, such as 10 ps");
    }
    design->step_num = count;
    design->step_den = 1;
    for (int i = 0; i < thousands; i++) {
        design->step_den *= 1000;
    }
    return 0;
}

static int enter_scope(struct wly_vcd_design *design, const struct wly_tokens *tokens,
                       const struct section *section, uint32_t *scope)
{
    const char *name = keep(design, section->count > 1 ? section->words[1] : "");
    const uint32_t depth = design->scopes.items[*scope].depth + 1;
    if (depth > WLY_VCD_MAX_DEPTH || design->scopes.count == WLY_VCD_MAX_VARIABLES) {
        return fail_at(tokens, "scopes nest more than 256 deep, or are too many; dump fewer");
    }
    uint64_t known = wly_map_get(&design->scope_by_name, *scope, (uintptr_t)name);
    if (!known) {
        const bool is_module =
            section->count == 0 ||
            !wly_is_one_of(section->words[0], "interface struct union begin fork vhdl_record");
        known = design->scopes.count;
        *WLY_APPEND(&design->scopes) = (struct wly_vcd_scope){name, *scope, depth, is_module};
        wly_map_put(&design->scope_by_name, *scope, (uintptr_t)name, known);
    }
    *scope = (uint32_t)known;
    return 0;
}

/* $var wire 8 % data [7:0] $end */
static int add_variable(struct wly_vcd_design *design, const struct wly_tokens *tokens,
                        struct section *section, uint32_t scope)
{
    char *end = NULL;
    const uint64_t width = section->count >= 4 ? strtoull(section->words[1], &end, 10) : 0;
    if (!end || *end || strlen(section->words[2]) > sizeof(struct wly_vcd_code)) {
        return fail_at(tokens, "$var needs a type, a width, a code of up to 16 letters and a name");
    }
    if (design->variables.count == WLY_VCD_MAX_VARIABLES) {
        return fail_at(tokens, "it has more than 16,777,216 variables; dump fewer scopes");
    }
    if (width == 0 || width > UINT32_MAX ||
        wly_is_one_of(section->words[0], "real realtime string event parameter")) {
        return 0;
    }
    char name[2 * WLY_VCD_MAX_NAME_BYTES];
    stpcpy(stpcpy(name, section->words[3]), section->count > 4 ? section->words[4] : "");
    char *range = strrchr(name, '[');
    if (range && range != name && strchr(range, ':')) {
        *range = '\0';
    }
    *WLY_APPEND(&design->variables) = (struct wly_vcd_variable){
        .name = keep(design, name),
        .code = wly_vcd_code_of(section->words[2], strlen(section->words[2])),
        .scope = scope,
        .width = (uint32_t)width,
        .is_reg = strcmp(section->words[0], "reg") == 0,
    };
    wly_map_put(&design->variable_by_name, scope, folded_hash(name), design->variables.count);
    return 0;
}

int wly_vcd_read_header(struct wly_vcd_design *design, struct wly_tokens *tokens)
{
    *WLY_APPEND(&design->scopes) = (struct wly_vcd_scope){.name = "", .is_module = true};
    uint32_t scope = 0;
    struct section section;
    struct wly_token token;
    int status = 0;
    while (status == 0 && wly_token_next(tokens, &token)) {
        if (wly_token_is(token, "$var")) {
            status = read_section(tokens, &section) < 0
                         ? -1
                         : add_variable(design, tokens, &section, scope);
        } else if (wly_token_is(token, "$scope")) {
            status = read_section(tokens, &section) < 0
                         ? -1
                         : enter_scope(design, tokens, &section, &scope);
        } else if (wly_token_is(token, "$timescale")) {
            status =
                read_section(tokens, &section) < 0 ? -1 : read_timescale(design, tokens, &section);
        } else if (wly_token_is(token, "$enddefinitions")) {
            return read_section(tokens, &section);
        } else if (token.text[0] == '$') {
            scope = wly_token_is(token, "$upscope") ? design->scopes.items[scope].parent : scope;
            wly_tokens_skip_section(tokens);
        }
    }
    return status < 0 ? -1 : fail_at_end(tokens);
}

void wly_vcd_design_free(struct wly_vcd_design *design)
{
    free(design->scopes.items);
    free(design->variables.items);
    wly_names_free(&design->names);
    wly_map_free(&design->scope_by_name);
    wly_map_free(&design->variable_by_name);
}

const struct wly_vcd_variable *wly_vcd_find(const struct wly_vcd_design *design, uint32_t scope,
                                            const char *name)
{
    const uint64_t found = wly_map_get(&design->variable_by_name, scope, folded_hash(name));
    const struct wly_vcd_variable *variable = found ? &design->variables.items[found - 1] : NULL;
    return variable && strcasecmp(variable->name, name) == 0 ? variable : NULL;
}

char *wly_vcd_path(const struct wly_vcd_design *design, uint32_t scope, const char *name)
{
    const char *parts[WLY_VCD_MAX_DEPTH + 1] = {name};
    size_t count = 1;
    for (; scope != 0; scope = design->scopes.items[scope].parent) {
        parts[count++] = design->scopes.items[scope].name;
    }
    struct wly_bytes path = {0};
    while (count-- > 0) {
        if (path.count > 0 && *parts[count]) {
            wly_bytes_add_byte(&path, '.');
        }
        wly_bytes_add_text(&path, parts[count]);
    }
    wly_bytes_add_byte(&path, '\0');
    return path.items;
}

bool wly_vcd_is_within(const struct wly_vcd_design *design, uint32_t inner, uint32_t outer)
{
    while (design->scopes.items[inner].depth > design->scopes.items[outer].depth) {
        inner = design->scopes.items[inner].parent;
    }
    return inner == outer;
}
