/* A field looks like an id if its values seldom repeat within its event, yet turn up in others. */
#include "stream/rules/suggest.h"

#include <stdio.h>

#include "base/json.h"
#include "base/names.h"
#include "base/units.h"
#include "format/evidence.h"

#define MAX_VALUES 1000000U
#define EVENTS_SHOWN 30
#define FIELDS_SHOWN 4

/* One field of the events of one name. */
struct candidate {
    uint32_t event;
    const char *name;
    uint64_t values, distinct, shared;
};

struct event {
    const char *name;
    uint64_t records;
};

struct survey {
    struct wly_names event_names, texts;
    WLY_ARRAY(struct event) events;
    WLY_ARRAY(struct candidate) candidates;
    struct wly_map candidate_by_name;
    struct wly_map seen;        /* (value, candidate) */
    struct wly_map first_event; /* of a value; SHARED once another has it too */
    uint64_t values;
};

#define SHARED UINT64_MAX

static void note_value(struct survey *survey, uint32_t event, const char *field, uint64_t value)
{
    /* A reader keeps one copy of each name, so its address will do as a key. */
    uint64_t number = wly_map_get(&survey->candidate_by_name, event, (uintptr_t)field);
    if (!number) {
        *WLY_APPEND(&survey->candidates) = (struct candidate){.event = event, .name = field};
        number = survey->candidates.count;
        wly_map_put(&survey->candidate_by_name, event, (uintptr_t)field, number);
    }
    survey->values++;
    survey->candidates.items[number - 1].values++;
    wly_map_put(&survey->seen, value, number - 1, 1);
    uint64_t first = wly_map_get(&survey->first_event, value, 0);
    wly_map_put(&survey->first_event, value, 0, !first || first == event + 1 ? event + 1 : SHARED);
}

static void note_record(struct survey *survey, const struct whylate_event *event,
                        const struct whylate_record *record)
{
    uint32_t number = wly_names_add(&survey->event_names, event->name);
    struct event *counted = WLY_AT(&survey->events, number);
    counted->name = event->name;
    counted->records++;
    survey->values++;
    for (int i = 0; i < (int)event->field_count; i++) {
        uint64_t value = record->values[i];
        if (event->fields[i].type == WHYLATE_TYPE_TEXT &&
            !wly_parse_u64(whylate_record_text(record, i), &value)) {
            value = ~(uint64_t)wly_names_add(&survey->texts, whylate_record_text(record, i));
        }
        if (event->fields[i].type != WHYLATE_TYPE_F64 &&
            event->fields[i].type != WHYLATE_TYPE_ENUM) {
            note_value(survey, number, event->fields[i].name, value);
        }
    }
}

static void take_survey(struct survey *survey, struct whylate_reader *reader)
{
    struct whylate_batch batch;
    bool can_read = whylate_reader_rewind(reader, NULL) == 0;
    while (can_read && survey->values < MAX_VALUES &&
           whylate_reader_next(reader, &batch, NULL) > 0) {
        for (size_t i = 0; i < batch.count; i++) {
            const struct whylate_event *event =
                whylate_reader_event(reader, batch.records[i].event);
            if (event->kind != WHYLATE_KIND_LOSS && !wly_is_collectors(event)) {
                note_record(survey, event, &batch.records[i]);
            }
        }
    }
    for (size_t i = 0; i < survey->seen.capacity; i++) {
        const struct wly_map_slot *slot = &survey->seen.slots[i];
        if (slot->value) {
            struct candidate *candidate = &survey->candidates.items[slot->subkey];
            candidate->distinct++;
            candidate->shared += wly_map_get(&survey->first_event, slot->key, 0) == SHARED;
        }
    }
}

static bool looks_like_id(const struct candidate *candidate)
{
    bool seldom_repeats = candidate->distinct * 2 > candidate->values || candidate->distinct >= 64;
    return candidate->distinct > 1 && seldom_repeats && candidate->shared * 2 > candidate->distinct;
}

/* The likeliest ids first. */
static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    int order = WLY_COMPARE(b->shared, a->shared);
    return order ? order : strcmp(a->name, b->name);
}

/* In JSON's quotes, which YAML shares, so that any name is safe to paste and to print. */
static void put_quoted(FILE *out, const char *text)
{
    wly_json_text(&(struct wly_json){.file = out, .one_line = true}, NULL, text);
}

/* Returns its likeliest id, or NULL. */
static const char *list_event(FILE *out, const struct survey *survey, uint32_t event)
{
    const char *best = NULL;
    int shown = 0;
    fputs("  ", out);
    put_quoted(out, survey->events.items[event].name);
    fprintf(out, " (%s)", wly_count(survey->events.items[event].records).text);
    for (size_t i = 0; i < survey->candidates.count && shown < FIELDS_SHOWN; i++) {
        const struct candidate *candidate = &survey->candidates.items[i];
        if (candidate->event == event && looks_like_id(candidate)) {
            fputs(shown++ ? ", " : ": ", out);
            put_quoted(out, candidate->name);
            best = best ? best : candidate->name;
        }
    }
    fputc('\n', out);
    return best;
}

static void describe(FILE *out, const struct survey *survey)
{
    const char *ids[EVENTS_SHOWN];
    size_t shown = WLY_MIN(survey->events.count, (size_t)EVENTS_SHOWN);
    bool has_ids = false;
    fprintf(out, "Its %sevents, with their records and the fields that look like ids:\n",
            survey->values < MAX_VALUES ? "" : "first ");
    for (uint32_t i = 0; i < shown; i++) {
        ids[i] = list_event(out, survey, i);
        has_ids |= ids[i] != NULL;
    }
    if (shown < survey->events.count) {
        fprintf(out, "  and %zu more, which `whylate info` lists\n", survey->events.count - shown);
    }
    fputs(has_ids
              ? "To join them, save rules like these and give them with --rules FILE:\n  rules:\n"
              : "No field's values recur from one event to another. Rules (--rules FILE) can also "
                "join events by their thread.\n",
          out);
    for (size_t i = 0; i < shown; i++) {
        if (ids[i]) {
            fputs("    - {event: ", out);
            put_quoted(out, survey->events.items[i].name);
            fputs(", id: ", out);
            put_quoted(out, ids[i]);
            fputs("}\n", out);
        }
    }
}

char *wly_describe_possible_ids(struct whylate_reader *reader)
{
    struct survey survey = {0};
    take_survey(&survey, reader);
    if (survey.candidates.count) {
        qsort(survey.candidates.items, survey.candidates.count, sizeof(struct candidate),
              compare_candidates);
    }
    char *text = NULL;
    size_t bytes;
    FILE *out = survey.events.count ? open_memstream(&text, &bytes) : NULL;
    if (out) {
        describe(out, &survey);
        fclose(out);
    }
    wly_names_free(&survey.event_names);
    wly_names_free(&survey.texts);
    wly_map_free(&survey.candidate_by_name);
    wly_map_free(&survey.seen);
    wly_map_free(&survey.first_event);
    free(survey.events.items);
    free(survey.candidates.items);
    return text ? text : wly_copy_text("");
}
