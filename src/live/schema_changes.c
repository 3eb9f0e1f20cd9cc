/* What changed between two schemas. The events of one name are compared as a group, since each
 * probe of a name can have fields of its own. */
#include <stdarg.h>

#include "live/schema.h"

struct group {
    const struct whylate_event *events;
    size_t count;
};

__attribute__((format(printf, 2, 3))) static void say(struct wly_names *sentences,
                                                      const char *format, ...)
{
    char sentence[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    wly_names_add(sentences, sentence);
}

/* Takes the events from `*at` on that are called `name`. */
static struct group take_group(const struct wly_schema *schema, size_t *at, const char *name)
{
    size_t first = *at;
    while (*at < schema->events.count && strcmp(schema->events.items[*at].name, name) == 0) {
        ++*at;
    }
    return (struct group){*at > first ? &schema->events.items[first] : NULL, *at - first};
}

static const struct whylate_field *field_of(const struct whylate_event *event, const char *name)
{
    int index = whylate_event_find_field(event, name);
    return index < 0 ? NULL : &event->fields[index];
}

static size_t count_having(struct group group, const char *field)
{
    size_t count = 0;
    for (size_t i = 0; i < group.count; i++) {
        count += field_of(&group.events[i], field) != NULL;
    }
    return count;
}

/* The group's field of that name that is most like `like`, or NULL. */
static const struct whylate_field *counterpart(struct group group, const struct whylate_field *like)
{
    const struct whylate_field *best = NULL;
    int best_likeness = -1;
    for (size_t i = 0; i < group.count; i++) {
        const struct whylate_field *field = field_of(&group.events[i], like->name);
        int likeness = !field ? -1
                              : 4 * (field->type == like->type) +
                                    2 * (strcmp(field->unit, like->unit) == 0) +
                                    (strcmp(field->labels, like->labels) == 0);
        if (likeness > best_likeness) {
            best = field;
            best_likeness = likeness;
        }
    }
    return best;
}

static bool has_label(const struct whylate_field *field, const struct wly_labels *wanted)
{
    struct wly_labels labels = {.rest = field->labels, .value = -1};
    while (wly_labels_next(&labels)) {
        if (labels.value == wanted->value && labels.length == wanted->length &&
            memcmp(labels.text, wanted->text, labels.length) == 0) {
            return true;
        }
    }
    return false;
}

static void say_labels_missing(const char *event, const struct whylate_field *from,
                               const struct whylate_field *in, const char *verb,
                               struct wly_names *sentences)
{
    struct wly_labels labels = {.rest = from->labels, .value = -1};
    while (wly_labels_next(&labels)) {
        if (!has_label(in, &labels)) {
            say(sentences, "%s: field %s %s the label %.*s=%lld", event, from->name, verb,
                (int)labels.length, labels.text, (long long)labels.value);
        }
    }
}

static void compare_fields(const char *event, const struct whylate_field *before,
                           const struct whylate_field *after, struct wly_schema_changes *changes)
{
    if (before->type != after->type) {
        say(&changes->breaks, "%s: field %s changed from %s to %s", event, before->name,
            whylate_type_name(before->type), whylate_type_name(after->type));
        return;
    }
    if (!*before->unit && *after->unit) {
        say(&changes->additions, "%s: field %s gained the unit %s", event, before->name,
            after->unit);
    } else if (strcmp(before->unit, after->unit) != 0) {
        say(&changes->breaks, "%s: field %s changed its unit from %s to %s", event, before->name,
            before->unit, *after->unit ? after->unit : "none");
    }
    say_labels_missing(event, before, after, "lost", &changes->breaks);
    say_labels_missing(event, after, before, "gained", &changes->additions);
}

static void check_meaning(const struct whylate_event *event, struct group after,
                          struct wly_schema_changes *changes)
{
    bool has_kind = false;
    for (size_t i = 0; i < after.count; i++) {
        const struct whylate_event *other = &after.events[i];
        has_kind |= other->kind == event->kind;
        if (other->kind == event->kind && strcmp(other->space, event->space) == 0 &&
            strcmp(other->child_space, event->child_space) == 0) {
            return;
        }
    }
    if (has_kind) {
        say(&changes->breaks, "%s: it is no longer in the id space \"%s\"%s%s%s", event->name,
            event->space, *event->child_space ? " with children in \"" : "", event->child_space,
            *event->child_space ? "\"" : "");
    } else {
        say(&changes->breaks, "%s: changed from a %s to a %s", event->name,
            whylate_kind_name(event->kind), whylate_kind_name(after.events->kind));
    }
}

static void check_old_event(const struct whylate_event *event, struct group before,
                            struct group after, struct wly_schema_changes *changes)
{
    check_meaning(event, after, changes);
    for (uint32_t i = 0; i < event->field_count; i++) {
        const struct whylate_field *field = &event->fields[i];
        const struct whylate_field *now = counterpart(after, field);
        if (!now) {
            say(&changes->breaks, "%s: field %s is gone", event->name, field->name);
            continue;
        }
        compare_fields(event->name, field, now, changes);
        if (count_having(before, field->name) == before.count &&
            count_having(after, field->name) < after.count) {
            say(&changes->breaks, "%s: field %s is missing from some of its probes", event->name,
                field->name);
        }
    }
}

static void check_new_event(const struct whylate_event *event, struct group before,
                            struct wly_schema_changes *changes)
{
    for (uint32_t i = 0; i < event->field_count; i++) {
        const struct whylate_field *was = counterpart(before, &event->fields[i]);
        if (was) {
            compare_fields(event->name, was, &event->fields[i], changes);
        } else {
            say(&changes->additions, "%s: field %s is new", event->name, event->fields[i].name);
        }
    }
}

static void compare_groups(const char *name, struct group before, struct group after,
                           struct wly_schema_changes *changes)
{
    if (after.count == 0) {
        say(&changes->breaks, "%s: the event is gone, or its probe did not run", name);
        return;
    }
    if (before.count == 0) {
        say(&changes->additions, "%s: the event is new", name);
        return;
    }
    for (size_t i = 0; i < before.count; i++) {
        check_old_event(&before.events[i], before, after, changes);
    }
    for (size_t i = 0; i < after.count; i++) {
        check_new_event(&after.events[i], before, changes);
    }
}

void wly_schema_compare(const struct wly_schema *before, const struct wly_schema *after,
                        struct wly_schema_changes *changes)
{
    size_t before_at = 0, after_at = 0;
    while (before_at < before->events.count || after_at < after->events.count) {
        bool is_old =
            after_at == after->events.count ||
            (before_at < before->events.count &&
             strcmp(before->events.items[before_at].name, after->events.items[after_at].name) < 0);
        const char *name =
            is_old ? before->events.items[before_at].name : after->events.items[after_at].name;
        struct group was = take_group(before, &before_at, name);
        compare_groups(name, was, take_group(after, &after_at, name), changes);
    }
}
