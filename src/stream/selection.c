#include "stream/selection.h"

#include <stdio.h>

#include <whylate/consume.h>

#include "base/error.h"
#include "base/names.h"
#include "format/pattern.h"

/* The verdict on a stream holds until a reader gives the stream another role. */
struct stream_verdict {
    const char *role;
    bool is_wanted;
};

struct wly_selection {
    char *events, *streams;
    struct wly_filter filter;
    WLY_ARRAY(struct wly_bound_filter *) bound; /* by event */
    WLY_ARRAY(struct stream_verdict) verdicts;
    bool has_event;
    bool has_field[WLY_MAX_CONDITIONS], has_value[WLY_MAX_CONDITIONS];
};

void wly_texts_take(struct wly_texts *texts, char *text)
{
    *WLY_APPEND(&texts->list) = text;
}

const char *wly_texts_at(const struct wly_texts *texts, size_t index)
{
    return index < texts->list.count ? texts->list.items[index] : NULL;
}

void wly_texts_free(struct wly_texts *texts)
{
    for (size_t i = 0; i < texts->list.count; i++) {
        free(texts->list.items[i]);
    }
    free(texts->list.items);
    *texts = (struct wly_texts){0};
}

bool wly_has_records(const struct whylate_reader *reader)
{
    for (uint32_t i = 0; i < whylate_reader_stream_count(reader); i++) {
        const struct whylate_stream_info *stream = whylate_reader_stream(reader, i);
        if (stream->records && !stream->is_kernel) {
            return true;
        }
    }
    return false;
}

int wly_fail_no_field(const struct whylate_event *event, const char *name,
                      struct whylate_error *error)
{
    char all[600] = "";
    for (uint32_t i = 0; i < event->field_count; i++) {
        const char *field = event->fields[i].name;
        if (wly_nearest_name(name, &field, 1)) {
            return wly_fail(error, "event %s has no field \"%s\"; did you mean \"%s\"?",
                            event->name, name, field);
        }
        size_t used = strlen(all);
        snprintf(all + used, sizeof all - used, "%s%s", i ? ", " : "", field);
    }
    return wly_fail(error, "event %s has no field \"%s\"; it has %s", event->name, name,
                    *all ? all : "none");
}

int whylate_event_need_field(const struct whylate_event *event, const char *name,
                             enum whylate_type type, struct whylate_error *error)
{
    int field = whylate_event_find_field(event, name);
    if (field < 0) {
        return wly_fail_no_field(event, name, error);
    }
    if (event->fields[field].type != type) {
        return wly_fail(error,
                        "field \"%s\" of event %s is %s, but %s is needed; change the consumer, or "
                        "record the new type under another name",
                        name, event->name, whylate_type_name(event->fields[field].type),
                        whylate_type_name(type));
    }
    return field;
}

struct wly_selection *wly_selection_new(const char *events, const char *streams, const char *where,
                                        struct whylate_error *error)
{
    struct wly_selection *selection = wly_allocate(1, sizeof *selection);
    const char *stop;
    const char *expected = wly_filter_parse(&selection->filter, where, &stop);
    if (expected) {
        wly_error_set(error,
                      "filter \"%.200s\": expected %s at %s%.40s%s; write it like \"bytes >= 64 "
                      "and kind == write\"",
                      where, expected, *stop ? "\"" : "its end", stop, *stop ? "\"" : "");
        free(selection);
        return NULL;
    }
    selection->events = wly_copy_text(events);
    selection->streams = wly_copy_text(streams);
    return selection;
}

void wly_selection_free(struct wly_selection *selection)
{
    if (!selection) {
        return;
    }
    for (size_t i = 0; i < selection->bound.count; i++) {
        free(selection->bound.items[i]);
    }
    free(selection->bound.items);
    free(selection->verdicts.items);
    free(selection->events);
    free(selection->streams);
    free(selection);
}

int wly_selection_offer(struct wly_selection *selection, uint32_t number,
                        const struct whylate_event *event, struct whylate_error *error)
{
    if (!wly_patterns_match(selection->events, event->name)) {
        return 0;
    }
    selection->has_event = true;
    const struct wly_filter *filter = &selection->filter;
    if (filter->count == 0) {
        return 1;
    }
    struct wly_bound_filter bound = {0};
    const struct wly_condition *misfit = wly_filter_bind(filter, event, &bound);
    if (misfit) {
        return wly_fail(error,
                        "the filter compares \"%s\" with the text \"%s\", but in event %s it is "
                        "%s; compare it with a number or label, or leave the event out",
                        misfit->field, misfit->value, event->name,
                        whylate_type_name(bound.conditions[misfit - filter->conditions].type));
    }
    for (unsigned i = 0; i < filter->count; i++) {
        if (bound.conditions[i].subject != WLY_SUBJECT_ABSENT) {
            selection->has_field[i] = true;
            selection->has_value[i] |= !bound.conditions[i].is_unknown_label;
        }
    }
    *WLY_AT(&selection->bound, number) = wly_copy(&bound, sizeof bound);
    return 1;
}

bool wly_selection_names(const struct wly_selection *selection, const struct whylate_event *event)
{
    struct wly_glob glob;
    for (const char *patterns = selection->events; wly_patterns_next(&patterns, &glob);) {
        if (!glob.leaves_out && glob.length == strlen(event->name) &&
            memcmp(glob.text, event->name, glob.length) == 0) {
            return true;
        }
    }
    return false;
}

bool wly_selection_looks_at_records(const struct wly_selection *selection)
{
    return *selection->streams || selection->filter.count > 0;
}

bool wly_selection_takes(struct wly_selection *selection, const struct whylate_reader *reader,
                         const struct whylate_record *record)
{
    if (*selection->streams) {
        const char *role = whylate_reader_stream(reader, record->stream)->role;
        struct stream_verdict *verdict = WLY_AT(&selection->verdicts, record->stream);
        if (verdict->role != role) {
            *verdict = (struct stream_verdict){role, wly_patterns_match(selection->streams, role)};
        }
        if (!verdict->is_wanted) {
            return false;
        }
    }
    if (selection->filter.count == 0 || record->event == WHYLATE_EVENT_LOSS) {
        return true;
    }
    struct wly_filtered_record filtered = wly_filtered(record);
    return wly_filter_passes(&selection->filter, selection->bound.items[record->event], &filtered);
}

static void warn_of_globs(const char *patterns, const char *const *names, size_t count,
                          const char *what, const char *who, struct wly_texts *warnings)
{
    struct wly_glob glob;
    while (wly_patterns_next(&patterns, &glob)) {
        bool matched = glob.leaves_out;
        for (size_t i = 0; i < count && !matched; i++) {
            matched = wly_glob_matches(&glob, names[i]);
        }
        if (matched) {
            continue;
        }
        char *text = wly_format_text("%.*s", (int)glob.length, glob.text);
        const char *nearest = wly_nearest_name(text, names, count);
        wly_texts_take(warnings,
                       nearest ? wly_format_text("%s: no %s matches \"%s\"; did you mean \"%s\"?",
                                                 who, what, text, nearest)
                               : wly_format_text("%s: no %s matches \"%s\"; `whylate info` lists "
                                                 "them",
                                                 who, what, text));
        free(text);
    }
}

void wly_selection_warn(const struct wly_selection *selection, const struct whylate_reader *reader,
                        const char *who, struct wly_texts *warnings)
{
    uint32_t event_count = whylate_reader_event_count(reader);
    uint32_t stream_count = whylate_reader_stream_count(reader);
    const char **names = wly_allocate(WLY_MAX(event_count, stream_count), sizeof *names);
    for (uint32_t i = 0; i < event_count; i++) {
        names[i] = whylate_reader_event(reader, i)->name;
    }
    warn_of_globs(selection->events, names, event_count, "event", who, warnings);
    for (uint32_t i = 0; i < stream_count; i++) {
        names[i] = whylate_reader_stream(reader, i)->role;
    }
    warn_of_globs(selection->streams, names, stream_count, "stream", who, warnings);
    free(names);

    for (unsigned i = 0; selection->has_event && i < selection->filter.count; i++) {
        const struct wly_condition *condition = &selection->filter.conditions[i];
        if (!selection->has_value[i]) {
            bool is_label = selection->has_field[i];
            wly_texts_take(warnings,
                           wly_format_text("%s: no chosen event has the %s \"%s\"; `whylate "
                                           "schema` lists them",
                                           who, is_label ? "label" : "field",
                                           is_label ? condition->value : condition->field));
        }
    }
}
