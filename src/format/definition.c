#include "format/definition.h"

#include <string.h>

#include "format/columns.h"

#define EMPTY_HASH 0xCBF29CE484222325U

struct output {
    uint8_t *bytes;
    size_t length;
    uint64_t hash;
};

static void put_bytes(struct output *out, const void *data, size_t length)
{
    const uint8_t *bytes = data;
    for (size_t i = 0; i < length; i++) {
        out->hash = (out->hash ^ bytes[i]) * 0x100000001B3U; /* FNV-1a */
    }
    if (out->bytes) {
        memcpy(out->bytes + out->length, data, length);
    }
    out->length += length;
}

static void put_number(struct output *out, uint64_t value)
{
    uint8_t varint[WLY_MAX_VARINT_BYTES];
    put_bytes(out, varint, (size_t)(wly_put_varint(varint, value) - varint));
}

static void put_text(struct output *out, const char *text)
{
    text = text ? text : "";
    put_bytes(out, text, strlen(text) + 1);
}

static void put_event(struct output *out, const struct whylate_event *event)
{
    put_number(out, event->kind);
    put_number(out, event->place);
    put_number(out, event->phase);
    put_text(out, event->name);
    put_text(out, event->space);
    put_text(out, event->child_space);
    put_text(out, event->description);
    put_text(out, event->cause);
    put_number(out, event->field_count);
    for (uint32_t i = 0; i < event->field_count; i++) {
        put_number(out, event->fields[i].type);
        put_text(out, event->fields[i].name);
        put_text(out, event->fields[i].unit);
        put_text(out, event->fields[i].description);
        put_text(out, event->fields[i].labels);
    }
}

size_t wly_definition_encode(const struct wly_definition *definition, uint8_t *out, uint64_t *hash)
{
    struct output output = {.bytes = out, .hash = EMPTY_HASH};
    put_number(&output, definition->type);
    if (definition->type == WLY_DEFINES_EVENT) {
        put_event(&output, &definition->event);
    } else if (definition->type == WLY_DEFINES_CLOCK) {
        put_text(&output, definition->clock.name);
        put_number(&output, definition->clock.id);
        put_number(&output, definition->clock.period_num);
        put_number(&output, definition->clock.period_den);
        put_number(&output, definition->clock.phase_num);
        put_number(&output, definition->clock.phase_den);
    } else {
        put_text(&output, definition->key);
        put_text(&output, definition->value);
    }
    *hash = output.hash;
    return output.length;
}

uint64_t wly_definition_hash(const uint8_t *bytes, size_t length)
{
    struct output output = {.hash = EMPTY_HASH};
    put_bytes(&output, bytes, length);
    return output.hash;
}

/* After a failure it gives zeros and empty text, so that one check at the end is enough. */
struct input {
    const uint8_t *at, *end;
    bool has_failed;
};

static uint64_t take_number(struct input *in, uint64_t least, uint64_t greatest)
{
    uint8_t padded[WLY_MAX_VARINT_BYTES] = {0};
    size_t left = (size_t)(in->end - in->at);
    memcpy(padded, in->at, left < sizeof padded ? left : sizeof padded);
    const uint8_t *after = padded;
    uint64_t value = wly_take_varint_unchecked(&after);
    in->has_failed |= (size_t)(after - padded) > left || value < least || value > greatest;
    if (in->has_failed) {
        return 0;
    }
    in->at += after - padded;
    return value;
}

static const char *take_text(struct input *in)
{
    const char *text = (const char *)in->at;
    const uint8_t *terminator = memchr(in->at, 0, (size_t)(in->end - in->at));
    if (!terminator) {
        in->has_failed = true;
        return "";
    }
    in->at = terminator + 1;
    return text;
}

static void take_event(struct input *in, struct whylate_event *event, struct whylate_field *fields)
{
    event->kind = (enum whylate_kind)take_number(in, 0, WHYLATE_KIND_SWITCH);
    event->place = (enum whylate_place)take_number(in, 0, WHYLATE_PLACE_MAY_BEGIN);
    event->phase = (uint32_t)take_number(in, 0, UINT32_MAX);
    event->name = take_text(in);
    event->space = take_text(in);
    event->child_space = take_text(in);
    event->description = take_text(in);
    event->cause = take_text(in);
    event->field_count = (uint32_t)take_number(in, 0, WHYLATE_MAX_FIELDS);
    event->fields = fields;
    for (uint32_t i = 0; i < event->field_count; i++) {
        fields[i].type = (enum whylate_type)take_number(in, WHYLATE_TYPE_U64, WHYLATE_TYPE_TEXT);
        fields[i].name = take_text(in);
        fields[i].unit = take_text(in);
        fields[i].description = take_text(in);
        fields[i].labels = take_text(in);
    }
}

bool wly_definition_decode(const uint8_t *bytes, size_t length, struct wly_definition *definition,
                           struct whylate_field fields[WHYLATE_MAX_FIELDS])
{
    struct input in = {bytes, bytes + length, false};
    *definition = (struct wly_definition){0};
    definition->type =
        (enum wly_definition_type)take_number(&in, WLY_DEFINES_EVENT, WLY_DEFINES_PROPERTY);
    if (definition->type == WLY_DEFINES_EVENT) {
        take_event(&in, &definition->event, fields);
    } else if (definition->type == WLY_DEFINES_CLOCK) {
        definition->clock.name = take_text(&in);
        definition->clock.id = (uint32_t)take_number(&in, 0, UINT32_MAX);
        definition->clock.period_num = take_number(&in, 0, UINT64_MAX);
        definition->clock.period_den = take_number(&in, 0, UINT64_MAX);
        definition->clock.phase_num = take_number(&in, 0, UINT64_MAX);
        definition->clock.phase_den = take_number(&in, 0, UINT64_MAX);
    } else {
        definition->key = take_text(&in);
        definition->value = take_text(&in);
    }
    return !in.has_failed;
}
