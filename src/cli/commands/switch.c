/* whylate switch: changes what a running program records. */
#include <errno.h>
#include <unistd.h>

#include "base/names.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "format/area.h"
#include "format/directory.h"
#include "format/narrowing.h"
#include "format/pattern.h"

/* --on and --off add to the patterns. A glob that is there already gives way to its new place. */
static char *add_patterns(const char *patterns, const char *more, bool is_on)
{
    char *joined = wly_copy_text(*patterns ? patterns : "*");
    struct wly_glob added, glob;
    while (wly_patterns_next(&more, &added)) {
        char *kept = wly_copy_text("");
        bool is_everything = added.length == 1 && added.text[0] == '*';
        bool is_first = true;
        for (const char *rest = joined; !is_everything && wly_patterns_next(&rest, &glob);
             is_first = false) {
            /* The first glob also says what becomes of names that none matches. */
            if (is_first || glob.length != added.length ||
                memcmp(glob.text, added.text, glob.length) != 0) {
                char *before = kept;
                kept = wly_format_text("%s%s%.*s,", before, glob.leaves_out ? "!" : "",
                                       (int)glob.length, glob.text);
                free(before);
            }
        }
        free(joined);
        joined = wly_format_text("%s%s%.*s", kept, added.leaves_out == is_on ? "!" : "",
                                 (int)added.length, added.text);
        free(kept);
    }
    return joined;
}

/* Returns whether any flag changes the rules, or -1. */
static int change(struct wly_narrowing *rules, const struct wly_arguments *arguments)
{
    for (size_t i = 0; i < arguments->flags.count; i++) {
        const struct whylate_property *flag = &arguments->flags.items[i];
        const char *remedy = NULL;
        if (strcmp(flag->key, "all") == 0) {
            *rules = (struct wly_narrowing){0};
        } else if (strcmp(flag->key, "on") == 0 || strcmp(flag->key, "off") == 0) {
            char *patterns = add_patterns(rules->events, flag->value, strcmp(flag->key, "on") == 0);
            remedy = wly_narrowing_set(rules, "events", patterns);
            free(patterns);
        } else {
            remedy = wly_narrowing_set(rules, flag->key, flag->value);
        }
        if (remedy) {
            wly_complain("--%s %.80s: %s", flag->key, flag->value, remedy);
            return -1;
        }
    }
    return arguments->flags.count > 0;
}

/* The events that the running processes have defined so far. */
struct census {
    struct wly_names events, fields;
    WLY_ARRAY(bool) is_on;
};

static void add_to_census(struct census *census, const struct wly_area *area)
{
    for (uint32_t number = 0; number < WLY_MAX_DEFINITIONS; number++) {
        struct wly_definition definition;
        struct whylate_field fields[WHYLATE_MAX_FIELDS];
        if (!wly_area_event(area, number, &definition, fields)) {
            continue;
        }
        uint32_t event = wly_names_add(&census->events, definition.event.name);
        *WLY_AT(&census->is_on, event) |= area->gates[number] & WHYLATE_GATE_ON;
        for (uint32_t i = 0; i < definition.event.field_count; i++) {
            wly_names_add(&census->fields, fields[i].name);
        }
    }
}

static void warn_of_unknown_names(const struct census *census, const struct wly_narrowing *rules)
{
    struct wly_glob glob;
    for (const char *patterns = rules->events; wly_patterns_next(&patterns, &glob);) {
        bool matches = false;
        for (size_t i = 0; i < census->events.texts.count; i++) {
            matches |= wly_glob_matches(&glob, census->events.texts.items[i]);
        }
        if (!matches) {
            wly_complain("warning: no event that has run so far matches '%.*s'; check its spelling",
                         (int)glob.length, glob.text);
        }
    }
    if (rules->range_count && strcmp(rules->entity_field, "id") != 0 &&
        wly_names_find(&census->fields, rules->entity_field) == WLY_NO_NAME) {
        wly_complain("warning: no event that has run so far has the field '%s', so no message is "
                     "recorded; check its spelling",
                     rules->entity_field);
    }
}

static void print_census(const struct census *census, bool is_on)
{
    const char *separator = is_on ? "on:  " : "off: ";
    for (size_t i = 0; i < census->is_on.count; i++) {
        if (census->is_on.items[i] == is_on) {
            wly_print(stdout, "%s%s", separator, census->events.texts.items[i]);
            separator = ", ";
        }
    }
    fputs(*separator == ',' ? "\n" : "", stdout);
}

static int switch_process(struct wly_area *area, const struct wly_arguments *arguments,
                          struct wly_narrowing *rules)
{
    wly_narrowing_copy(rules, area);
    int is_changed = change(rules, arguments);
    if (is_changed > 0) {
        wly_narrowing_publish(area, rules);
        __atomic_store_n(&wly_switchboard_of(area)->is_set_from_outside, 1, __ATOMIC_RELEASE);
    }
    if (is_changed >= 0) {
        wly_print(stdout, "%.*s (pid %u): events %s; entities %s; one id in %llu\n",
                  (int)sizeof area->process.name, area->process.name, area->process.pid,
                  *rules->events ? rules->events : "*", *rules->entities ? rules->entities : "all",
                  (unsigned long long)WLY_MAX(rules->one_in, 1));
    }
    return is_changed < 0 ? WLY_EXIT_BAD_INPUT : WLY_EXIT_DONE;
}

static int switch_capture(int capture, const struct wly_arguments *arguments)
{
    struct census census = {0};
    struct wly_narrowing rules = {0};
    size_t running = 0;
    int status = change(&rules, arguments) < 0 ? WLY_EXIT_BAD_INPUT : WLY_EXIT_DONE;
    for (uint32_t number = 1; !status && number <= wly_capture_process_count(capture); number++) {
        struct wly_shared shared;
        int result = wly_shared_open_in(&shared, capture, number);
        if (result == -EPERM || result == -EACCES || result == -EPROTO) {
            status = wly_complain("%s: process %u is another user's, or of another version; run "
                                  "its own whylate as that user",
                                  arguments->operands[0], number);
        } else if (result == 0 && wly_shared_is_alive(&shared) &&
                   wly_shared_belongs_to(&shared, capture) && !shared.area->is_stand_in) {
            running++;
            status = switch_process(shared.area, arguments, &rules);
            add_to_census(&census, shared.area);
        }
        wly_shared_close(&shared);
    }
    if (!status && running == 0) {
        status = wly_complain("%s: no program is recording into it; to narrow one from its start, "
                              "set WHYLATE_EVENTS, WHYLATE_ENTITIES or WHYLATE_ONE_IN",
                              arguments->operands[0]);
    } else if (!status) {
        print_census(&census, true);
        print_census(&census, false);
        warn_of_unknown_names(&census, &rules);
    }
    wly_names_free(&census.events);
    wly_names_free(&census.fields);
    free(census.is_on.items);
    return status;
}

static int run(const struct wly_arguments *arguments)
{
    if (arguments->operand_count != 1) {
        return wly_complain("switch needs one capture; see `whylate switch --help`");
    }
    int capture = wly_open_directory(arguments->operands[0], false);
    if (capture < 0) {
        return wly_complain("%s: %s; give the capture that a program is recording into",
                            arguments->operands[0], strerror(-capture));
    }
    int status = switch_capture(capture, arguments);
    close(capture);
    return status;
}

const struct wly_command wly_command_switch = {
    .name = "switch",
    .summary = "Change what a running program records, or show it",
    .operands = "CAPTURE",
    .examples = "whylate switch run --off 'l1.*' --on l1.miss\n"
                "whylate switch run --entities ue=3,7 --one-in 100\n"
                "whylate switch run --all\n",
    .options =
        (const struct wly_option[]){
            {"on", "PATTERNS", "switch these events on", 0},
            {"off", "PATTERNS", "switch these events off", 0},
            {"events", "PATTERNS", "record these events and no others", 'e'},
            {"entities", "FIELD=VALUES", "record only these, such as ue=3,10-19 or id=217", 0},
            {"one-in", "N", "record one id in N, the same ones in every process", 0},
            {"all", NULL, "record everything again", 0},
            {0}},
    .run = run,
};
