/* What a VCD's header declares: scopes, and the variables in them. */
#ifndef WLY_IMPORT_VCD_DESIGN_H
#define WLY_IMPORT_VCD_DESIGN_H

#include "base/names.h"
#include "import/vcd/tokens.h"

#define WLY_VCD_MAX_VARIABLES (1U << 24)
#define WLY_VCD_MAX_DEPTH 256
#define WLY_VCD_MAX_NAME_BYTES 1024
#define WLY_VCD_NONE UINT32_MAX

/* Scope 0 is the file itself. A scope that is opened twice is one scope. */
struct wly_vcd_scope {
    const char *name;
    uint32_t parent;
    uint32_t depth;
    bool is_module; /* not an interface, a struct or a block */
};

/* The letters that stand for a variable in the changes. Several variables may share them. */
struct wly_vcd_code {
    uint64_t words[2];
};

struct wly_vcd_variable {
    const char *name; /* without its range */
    struct wly_vcd_code code;
    uint32_t scope;
    uint32_t width;
    bool is_reg;
};

struct wly_vcd_design {
    uint64_t step_num, step_den; /* a time step, in seconds; 0 if the header does not say */
    WLY_ARRAY(struct wly_vcd_scope) scopes;
    WLY_ARRAY(struct wly_vcd_variable) variables; /* those that hold bits */
    struct wly_names names;
    struct wly_map scope_by_name, variable_by_name;
};

static inline struct wly_vcd_code wly_vcd_code_of(const char *text, size_t length)
{
    struct wly_vcd_code code = {{0}};
    memcpy(code.words, text, WLY_MIN(length, sizeof code.words));
    return code;
}

/* Reads past $enddefinitions. Returns 0, or -1 with the tokens' error. */
int wly_vcd_read_header(struct wly_vcd_design *design, struct wly_tokens *tokens);
void wly_vcd_design_free(struct wly_vcd_design *design);

/* In any letter case. NULL if there is none. */
const struct wly_vcd_variable *wly_vcd_find(const struct wly_vcd_design *design, uint32_t scope,
                                            const char *name);

/* Such as "tb.dut.name"; `name` may be "". The caller frees it. */
char *wly_vcd_path(const struct wly_vcd_design *design, uint32_t scope, const char *name);

/* Whether `inner` is `outer`, or lies in it. */
bool wly_vcd_is_within(const struct wly_vcd_design *design, uint32_t inner, uint32_t outer);

#endif
