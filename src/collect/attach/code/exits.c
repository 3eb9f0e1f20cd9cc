/* Follows functions through their jumps to every instruction at which a call of them can end. */
#include <string.h>

#include "base/error.h"
#include "collect/attach/code/inside.h"

/* Tail calls beyond this many bodies count as leaving the file. */
#define MAX_FOLLOWED_BODIES 32U

struct body {
    struct wly_extent extent;
    struct wly_instructions instructions;
    uint64_t door; /* the probe at its start, if it is called as a function; else 0 */
};

struct walk {
    struct wly_code *code;
    WLY_ARRAY(struct body) bodies;
    struct wly_sites *sites;
    size_t most_bodies;
};

static struct body *body_at(const struct walk *walk, uint64_t address)
{
    for (size_t i = 0; i < walk->bodies.count; i++) {
        struct wly_extent extent = walk->bodies.items[i].extent;
        if (address >= extent.start && address < extent.end) {
            return &walk->bodies.items[i];
        }
    }
    return NULL;
}

/* NULL if it cannot be probed. */
static struct body *add_body(struct walk *walk, uint64_t address)
{
    struct body *known = body_at(walk, address);
    struct body body = {0};
    if (known || walk->bodies.count >= walk->most_bodies ||
        wly_code_is_in_plt(walk->code, address) ||
        !wly_code_extent(walk->code, address, &body.extent)) {
        return known;
    }
    bool is_sound = wly_code_decode(walk->code, body.extent, &body.instructions) &&
                    wly_instruction_at(&body.instructions, address);
    if (is_sound && !wly_code_has_frame(walk->code, body.extent.start)) {
        const struct wly_instruction *door =
            wly_instruction_to_probe(&body.instructions, body.extent.start);
        body.door = door ? door->address : 0;
    }
    if (!is_sound) {
        free(body.instructions.all.items);
        return NULL;
    }
    *WLY_APPEND(&walk->bodies) = body;
    return &walk->bodies.items[walk->bodies.count - 1];
}

/* A jump table may be all that leads to a function's cold part. */
static void add_cold_parts(struct walk *walk, const char *name)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < walk->code->symbols.count; i++) {
        const struct wly_symbol *symbol = &walk->code->symbols.items[i];
        if (strncmp(symbol->name, name, length) == 0 &&
            strncmp(symbol->name + length, ".cold", 5) == 0) {
            add_body(walk, symbol->address);
        }
    }
}

static uint32_t role_of(struct walk *walk, const struct wly_instruction *instruction)
{
    if (instruction->flow == WLY_RETURNS) {
        return WLY_RETURN;
    }
    if (instruction->flow != WLY_JUMPS && instruction->flow != WLY_JUMPS_ANYWHERE) {
        return 0;
    }
    const struct body *target =
        instruction->flow == WLY_JUMPS ? add_body(walk, instruction->target) : NULL;
    if (target) {
        return instruction->target <= target->door ? WLY_GOING_ON : 0;
    }
    return wly_code_has_frame(walk->code, instruction->address) ? 0 : WLY_LEAVING;
}

/* Returns the roles that it has found in this body. */
static uint32_t add_exits(struct walk *walk, size_t body)
{
    uint32_t roles = 0;
    if (walk->bodies.items[body].door) {
        wly_code_site(walk->code, walk->sites, walk->bodies.items[body].door)->roles |= WLY_PASSAGE;
    }
    const struct wly_instructions instructions = walk->bodies.items[body].instructions;
    for (size_t i = 0; i < instructions.all.count; i++) {
        const struct wly_instruction *instruction = &instructions.all.items[i];
        uint32_t role = role_of(walk, instruction);
        if (role && instruction->can_be_probed) {
            struct wly_site *site = wly_code_site(walk->code, walk->sites, instruction->address);
            site->roles |= role;
            site->condition = instruction->condition;
            roles |= role;
        }
    }
    return roles;
}

static int add_entry(struct walk *walk, const struct wly_entry_point *entry,
                     const struct wly_search *search, struct whylate_error *error)
{
    const char *name = search->wanteds->all.items[entry->wanted].name;
    const struct body *body = add_body(walk, entry->symbol->address);
    if (!body || !body->door || body->extent.start != entry->symbol->address) {
        return wly_fail(error,
                        "%s in %s is not plain code with a known size, so a probe in it might harm "
                        "the program; name a function that calls it",
                        name, walk->code->object->name);
    }
    struct wly_site *site = wly_code_site(walk->code, walk->sites, body->door);
    if (site->roles & WLY_ENTRY && site->wanted != entry->wanted) {
        return wly_fail(error, "%s and %s are the same code in %s; name one of them",
                        search->wanteds->all.items[site->wanted].name, name,
                        walk->code->object->name);
    }
    site->roles |= WLY_ENTRY;
    site->wanted = entry->wanted;
    site->id = entry->id;
    site->destructor = entry->destructor;
    add_cold_parts(walk, entry->symbol->name);
    return 0;
}

/* Whether a call that enters this body can come to one that leaves. */
static bool may_leave(const struct walk *walk, const uint32_t *roles, size_t body, bool *is_seen)
{
    if (is_seen[body]) {
        return false;
    }
    is_seen[body] = true;
    bool leaves = roles[body] & WLY_LEAVING;
    const struct wly_instructions *instructions = &walk->bodies.items[body].instructions;
    for (size_t i = 0; i < instructions->all.count && !leaves; i++) {
        const struct wly_instruction *instruction = &instructions->all.items[i];
        const struct body *next =
            instruction->flow == WLY_JUMPS ? body_at(walk, instruction->target) : NULL;
        leaves = next && may_leave(walk, roles, (size_t)(next - walk->bodies.items), is_seen);
    }
    return leaves;
}

int wly_code_add_functions(struct wly_code *code, const struct wly_entry_point *entries,
                           size_t count, struct wly_search *search, struct wly_sites *sites,
                           struct whylate_error *error)
{
    struct walk walk = {.code = code, .sites = sites, .most_bodies = SIZE_MAX};
    int result = 0;
    for (size_t i = 0; i < count && result == 0; i++) {
        result = add_entry(&walk, &entries[i], search, error);
    }
    walk.most_bodies = walk.bodies.count + count + MAX_FOLLOWED_BODIES;
    uint32_t *roles = wly_allocate(walk.most_bodies, sizeof *roles);
    bool *is_seen = wly_allocate(walk.most_bodies, sizeof *is_seen);
    for (size_t i = 0; i < walk.bodies.count && result == 0; i++) {
        roles[i] = add_exits(&walk, i);
    }
    for (size_t i = 0; i < count && result == 0; i++) {
        memset(is_seen, 0, walk.most_bodies * sizeof *is_seen);
        size_t body = (size_t)(body_at(&walk, entries[i].symbol->address) - walk.bodies.items);
        if (may_leave(&walk, roles, body, is_seen)) {
            wly_names_add(&search->leavers, entries[i].symbol->name);
        }
    }
    for (size_t i = 0; i < walk.bodies.count; i++) {
        free(walk.bodies.items[i].instructions.all.items);
    }
    free(walk.bodies.items);
    free(roles);
    free(is_seen);
    return result;
}
