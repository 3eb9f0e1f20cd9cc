/* Looking into events and records. */
#include <whylate/read.h>

#include <stdlib.h>

#include "format/exact_clock.h"

const char *whylate_kind_name(enum whylate_kind kind)
{
    static const char *const names[] = {"stage", "link",  "drop",       "discard",
                                        "note",  "cause", "range_held", "range_carried",
                                        "loss",  "switch"};
    return (size_t)kind < sizeof names / sizeof *names ? names[kind] : NULL;
}

const char *whylate_type_name(enum whylate_type type)
{
    static const char *const names[] = {NULL, "u64", "i64", "f64", "enum", "text"};
    return (size_t)type < sizeof names / sizeof *names ? names[type] : NULL;
}

int whylate_event_find_field(const struct whylate_event *event, const char *name)
{
    for (uint32_t i = 0; i < event->field_count; i++) {
        if (strcmp(event->fields[i].name, name) == 0) {
            return (int)i;
        }
    }
    return -1;
}

const char *whylate_field_label(const struct whylate_field *field, int64_t value, size_t *length)
{
    uint64_t number = 0;
    for (const char *label = field->labels; label && *label; number++) {
        label += strspn(label, " ");
        *length = strcspn(label, ",=");
        if (label[*length] == '=') {
            number = (uint64_t)strtoll(label + *length + 1, NULL, 0);
        }
        while (*length && label[*length - 1] == ' ') {
            --*length;
        }
        if (number == (uint64_t)value && *length) {
            return label;
        }
        label += strcspn(label, ",");
        label += *label == ',';
    }
    return NULL;
}

size_t whylate_record_words(const struct whylate_event *event, const struct whylate_record *record)
{
    size_t words = event->field_count;
    for (uint32_t i = 0; i < event->field_count; i++) {
        if (event->fields[i].type == WHYLATE_TYPE_TEXT) {
            size_t terminator = (record->values[i] >> 32) + (uint32_t)record->values[i];
            size_t needed = terminator / sizeof(uint64_t) + 1;
            words = needed > words ? needed : words;
        }
    }
    return words;
}

bool whylate_clock_edge(const struct whylate_exact_clock *clock, uint64_t ticks,
                        uint64_t *numerator, uint64_t *denominator)
{
    struct wly_edge_scale scale;
    if (!wly_edge_scale_init(&scale, clock)) {
        return false;
    }
    unsigned __int128 edge = (unsigned __int128)ticks * scale.period + scale.phase;
    unsigned __int128 common = wly_gcd(edge, scale.denominator);
    *numerator = (uint64_t)(edge / common);
    *denominator = (uint64_t)(scale.denominator / common);
    return edge / common <= UINT64_MAX;
}
