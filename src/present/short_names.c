#include "present/short_names.h"

#include <string.h>

#define MAX_PARTS_LEFT_OUT 3
#define MAX_PARTS 48 /* that are tried of one name */
#define ARROW_CHARACTERS 3

static const char separators[] = " .:/_-";

struct part {
    size_t start, end;
};

/* A name's beginnings and endings at any separator, and its inner words. An underscore or a hyphen
 * does not end an inner word: " /topic_a" is one. Returns their number. */
static size_t parts_of(const char *name, struct part parts[MAX_PARTS])
{
    size_t count = 0;
    size_t length = strlen(name);
    size_t word_start = 0;
    size_t at = strspn(name, separators);
    while ((at += strcspn(name + at, separators)) < length && count + 3 <= MAX_PARTS) {
        size_t next = at + strspn(name + at, separators);
        parts[count++] = (struct part){0, next};
        parts[count++] = (struct part){at, length};
        if (!strchr("_-", name[at])) {
            if (word_start) {
                parts[count++] = (struct part){word_start, at};
            }
            word_start = at;
        }
        at = next;
    }
    return count;
}

static char *without(const char *name, const char *text)
{
    struct part parts[MAX_PARTS];
    size_t bytes = strlen(text);
    for (size_t i = parts_of(name, parts); i-- > 0;) {
        if (parts[i].end - parts[i].start == bytes && bytes < strlen(name) &&
            memcmp(name + parts[i].start, text, bytes) == 0) {
            return wly_format_text("%.*s%s", (int)parts[i].start, name, name + parts[i].end);
        }
    }
    return wly_copy_text(name);
}

/* Whether one end of the hop is only the beginning of the other, as in "save start → save". */
static bool is_lopsided(const struct wly_names *stages, const uint32_t *ends)
{
    const char *from = stages->texts.items[ends[0]];
    const char *to = stages->texts.items[ends[1]];
    return strncmp(from, to, WLY_MIN(strlen(from), strlen(to))) == 0;
}

/* False, with nothing changed, if two stages would then have one name, or a hop would lose the
 * word that says where it begins or ends. */
static bool leave_out(struct wly_short_names *names, const char *text)
{
    struct wly_names *stages = &names->shortened;
    struct wly_names rest = {0};
    for (size_t i = 0; i < stages->texts.count; i++) {
        char *name = without(stages->texts.items[i], text);
        wly_names_add(&rest, name);
        free(name);
    }
    bool are_distinct = rest.texts.count == stages->texts.count;
    for (size_t i = 0; are_distinct && i < names->ends.count; i += 2) {
        const uint32_t *ends = &names->ends.items[i];
        are_distinct = !is_lopsided(&rest, ends) || is_lopsided(stages, ends);
    }
    wly_names_free(are_distinct ? stages : &rest);
    *stages = are_distinct ? rest : *stages;
    return are_distinct;
}

/* " (first" is no part of "rlc (first segment)". */
static bool splits_brackets(const char *text)
{
    int depth = 0;
    for (; *text && depth >= 0; text++) {
        depth += (strchr("([<", *text) != NULL) - (strchr(")]", *text) != NULL) -
                 (*text == '>' && depth);
    }
    return depth != 0;
}

struct use {
    size_t count, last_stage; /* from 1 */
};

/* Returns the part that saves most, which the caller frees, or NULL. */
static char *leave_out_a_common_part(struct wly_short_names *names)
{
    const struct wly_names *stages = &names->shortened;
    struct wly_names texts = {0};
    WLY_ARRAY(struct use) uses = {0};
    for (size_t stage = 0; stage < stages->texts.count; stage++) {
        const char *name = stages->texts.items[stage];
        struct part parts[MAX_PARTS];
        for (size_t i = parts_of(name, parts); i-- > 0;) {
            uint32_t number =
                wly_names_add_bytes(&texts, name + parts[i].start, parts[i].end - parts[i].start);
            struct use *use = WLY_AT(&uses, number);
            use->count += use->last_stage != stage + 1;
            use->last_stage = stage + 1;
        }
    }
    char *left_out = NULL;
    for (size_t most = 1; most && !left_out;) {
        size_t best = 0;
        most = 0;
        for (size_t i = 0; i < uses.count; i++) {
            size_t saved = uses.items[i].count * strlen(texts.texts.items[i]);
            if (saved > most && uses.items[i].count > 1 &&
                3 * uses.items[i].count >= 2 * stages->texts.count &&
                !splits_brackets(texts.texts.items[i])) {
                most = saved;
                best = i;
            }
        }
        if (most) {
            uses.items[best].count = 0;
            const char *text = texts.texts.items[best];
            left_out = leave_out(names, text) ? wly_copy_text(text) : NULL;
        }
    }
    free(uses.items);
    wly_names_free(&texts);
    return left_out;
}

static size_t characters_of(const char *text)
{
    size_t count = 0;
    for (; *text; text++) {
        count += (*text & 0xC0) != 0x80;
    }
    return count;
}

static bool fits(const struct wly_short_names *names, const char *from, const char *to)
{
    return characters_of(from) + ARROW_CHARACTERS + characters_of(to) <= names->room;
}

static bool all_fit(const struct wly_short_names *names)
{
    char *const *stages = names->shortened.texts.items;
    for (size_t i = 0; i < names->ends.count; i += 2) {
        if (!fits(names, stages[names->ends.items[i]], stages[names->ends.items[i + 1]])) {
            return false;
        }
    }
    return true;
}

void wly_short_names_add(struct wly_short_names *names, const char *from, const char *to)
{
    const char *ends[] = {from, to};
    for (size_t i = 0; i < WLY_COUNT_OF(ends); i++) {
        uint32_t number = wly_names_add(&names->whole, ends[i]);
        wly_names_add(&names->shortened, ends[i]);
        *WLY_APPEND(&names->ends) = number;
    }
}

void wly_short_names_shorten(struct wly_short_names *names)
{
    char *list = NULL;
    char *part;
    for (int count = 0;
         count < MAX_PARTS_LEFT_OUT && !all_fit(names) && (part = leave_out_a_common_part(names));
         count++) {
        char *longer = wly_format_text("%s%s\"%s\"", list ? list : "", list ? " and " : "",
                                       part + strspn(part, " "));
        free(list);
        free(part);
        list = longer;
    }
    names->note = list ? wly_format_text("Stages are named without %s.", list) : NULL;
    free(list);
}

char *wly_short_name(const struct wly_short_names *names, const char *from, const char *to)
{
    from = names->shortened.texts.items[wly_names_find(&names->whole, from)];
    to = names->shortened.texts.items[wly_names_find(&names->whole, to)];
    size_t repeated = 0;
    for (size_t i = 0; from[i] && from[i] == to[i] && to[i + 1]; i++) {
        repeated = strchr(separators, from[i]) ? i + 1 : repeated;
    }
    repeated = repeated > strlen("…") && !fits(names, from, to) ? repeated : 0;
    return wly_format_text("%s → %s%s", from, repeated ? "…" : "", to + repeated);
}

char *wly_short_hop_name(const struct wly_short_names *names, const struct whylate_hop_summary *hop)
{
    char *name = wly_short_name(names, hop->from, hop->to);
    if (!hop->occurrence) {
        return name;
    }
    char *numbered = wly_format_text("%s (%u)", name, hop->occurrence + 1);
    free(name);
    return numbered;
}

void wly_short_names_free(struct wly_short_names *names)
{
    wly_names_free(&names->whole);
    wly_names_free(&names->shortened);
    free(names->ends.items);
    free(names->note);
}
