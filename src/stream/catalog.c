#include "stream/catalog.h"

#include "base/units.h"
#include "format/calls.h"
#include "stream/source.h"

#define CHANGED "it changed while it was read; try again"
#define MAX_WARNINGS 100
#define FIRST_NAMED_ID UINT64_C(0xFFFE5A5A00000000)

static const struct whylate_field loss_fields[] = {
    {.name = "count", .type = WHYLATE_TYPE_U64, .description = "records lost; 0 if unknown"},
    {.name = "until_ns", .type = WHYLATE_TYPE_U64, .unit = "ns", .description = "the gap's end"},
};

void wly_catalog_init(struct wly_catalog *catalog)
{
    *catalog = (struct wly_catalog){0};
    wly_catalog_event(catalog, &(struct whylate_event){.name = "whylate.loss",
                                                       .kind = WHYLATE_KIND_LOSS,
                                                       .fields = loss_fields,
                                                       .field_count = WLY_COUNT_OF(loss_fields)});
}

void wly_catalog_free(struct wly_catalog *catalog)
{
    for (size_t i = 0; i < catalog->events.count; i++) {
        free((void *)catalog->events.items[i]->fields);
        free(catalog->events.items[i]);
    }
    for (size_t i = 0; i < catalog->streams.count; i++) {
        free(catalog->streams.items[i]);
    }
    for (size_t i = 0; i < catalog->clocks.count; i++) {
        free(catalog->clocks.items[i]);
    }
    free(catalog->events.items);
    free(catalog->streams.items);
    free(catalog->clocks.items);
    free(catalog->properties.items);
    free(catalog->doubts.items);
    wly_map_free(&catalog->event_by_hash);
    wly_map_free(&catalog->stream_by_key);
    wly_map_free(&catalog->property_by_key);
    wly_names_free(&catalog->texts);
    wly_names_free(&catalog->id_names);
    wly_names_free(&catalog->warnings);
}

const char *wly_catalog_keep_text(struct wly_catalog *catalog, const char *text)
{
    uint32_t number = wly_names_add(&catalog->texts, text ? text : "");
    return catalog->texts.texts.items[number];
}

/* Its text is kept text, which can be compared by address. */
static struct whylate_event *copy_event(struct wly_catalog *catalog,
                                        const struct whylate_event *event)
{
    struct whylate_event *copy = wly_copy(event, sizeof *event);
    copy->name = wly_catalog_keep_text(catalog, event->name);
    copy->space = wly_catalog_keep_text(catalog, event->space);
    copy->child_space = wly_catalog_keep_text(catalog, event->child_space);
    copy->description = wly_catalog_keep_text(catalog, event->description);
    copy->cause = wly_catalog_keep_text(catalog, event->cause);
    struct whylate_field *fields = wly_allocate(event->field_count, sizeof *fields);
    for (uint32_t i = 0; i < event->field_count; i++) {
        fields[i].name = wly_catalog_keep_text(catalog, event->fields[i].name);
        fields[i].type = event->fields[i].type;
        fields[i].unit = wly_catalog_keep_text(catalog, event->fields[i].unit);
        fields[i].description = wly_catalog_keep_text(catalog, event->fields[i].description);
        fields[i].labels = wly_catalog_keep_text(catalog, event->fields[i].labels);
    }
    copy->fields = fields;
    return copy;
}

static bool same_field(const struct whylate_field *a, const struct whylate_field *b)
{
    return a->name == b->name && a->type == b->type && a->unit == b->unit &&
           a->description == b->description && a->labels == b->labels;
}

static bool same_event(const struct whylate_event *a, const struct whylate_event *b)
{
    bool same = a->name == b->name && a->kind == b->kind && a->space == b->space &&
                a->child_space == b->child_space && a->description == b->description &&
                a->cause == b->cause && a->place == b->place && a->phase == b->phase &&
                a->field_count == b->field_count;
    for (uint32_t i = 0; same && i < a->field_count; i++) {
        same = same_field(&a->fields[i], &b->fields[i]);
    }
    return same;
}

static uint64_t hash_event(const struct whylate_event *event)
{
    uint64_t hash = (uintptr_t)event->name * 31 + (uintptr_t)event->space;
    for (uint32_t i = 0; i < event->field_count; i++) {
        hash = hash * 1000003 + (uintptr_t)event->fields[i].name;
    }
    return hash;
}

/* Whoever handles these kinds reads their leading fields without looking. */
static bool has_fields_of_its_kind(const struct whylate_event *event)
{
    switch (event->kind) {
    case WHYLATE_KIND_LINK:
        return event->field_count >= 1;
    case WHYLATE_KIND_LOSS:
        return event->field_count >= 2;
    case WHYLATE_KIND_RANGE_HELD:
    case WHYLATE_KIND_RANGE_CARRIED:
        return event->field_count >= 3;
    case WHYLATE_KIND_SWITCH:
        return event->field_count >= 4 &&
               event->fields[WHYLATE_SWITCH_OTHER].type == WHYLATE_TYPE_TEXT;
    default:
        return true;
    }
}

uint32_t wly_catalog_event(struct wly_catalog *catalog, const struct whylate_event *event)
{
    struct whylate_event *copy = copy_event(catalog, event);
    uint64_t hash = hash_event(copy);
    uint64_t collisions = 0;
    uint64_t found;
    while ((found = wly_map_get(&catalog->event_by_hash, hash, collisions)) &&
           !same_event(catalog->events.items[found - 1], copy)) {
        collisions++;
    }
    if (!found && !has_fields_of_its_kind(copy)) {
        catalog->problem = "a link, range or switch event lacks the fields of its kind; define it "
                           "as <whylate/event.h> says";
    } else if (!found && catalog->is_frozen) {
        catalog->problem = CHANGED;
    } else if (!found && catalog->events.count == WLY_MAX_EVENTS) {
        catalog->problem =
            "it has more than 65,536 kinds of event; move what varies from their names into fields";
    } else if (!found) {
        catalog->has_phases |= copy->phase != 0;
        *WLY_APPEND(&catalog->events) = copy;
        wly_map_put(&catalog->event_by_hash, hash, collisions, catalog->events.count);
        return (uint32_t)catalog->events.count - 1;
    }
    free((void *)copy->fields);
    free(copy);
    return found ? (uint32_t)found - 1 : WHYLATE_EVENT_LOSS;
}

static bool same_clock(const struct whylate_exact_clock *a, const struct whylate_exact_clock *b)
{
    return a->name == b->name && a->id == b->id && a->period_num == b->period_num &&
           a->period_den == b->period_den && a->phase_num == b->phase_num &&
           a->phase_den == b->phase_den;
}

static const struct wly_clock *keep_clock(struct wly_catalog *catalog,
                                          const struct whylate_exact_clock *definition)
{
    struct wly_clock clock = {.definition = *definition};
    clock.definition.name = wly_catalog_keep_text(catalog, definition->name);
    if (!definition->phase_num && !definition->phase_den) {
        clock.definition.phase_den = 1;
    }
    for (size_t i = 0; i < catalog->clocks.count; i++) {
        if (same_clock(&catalog->clocks.items[i]->definition, &clock.definition)) {
            return catalog->clocks.items[i];
        }
    }
    if (!wly_edge_scale_init(&clock.scale, definition)) {
        catalog->problem = "a clock has no period, or its period and phase have no common "
                           "denominator within 64 bits; correct the clock";
        return NULL;
    }
    struct wly_clock *kept = wly_copy(&clock, sizeof clock);
    *WLY_APPEND(&catalog->clocks) = kept;
    return kept;
}

uint32_t wly_catalog_stream(struct wly_catalog *catalog, uint32_t input, uint64_t key,
                            const struct whylate_stream_info *info)
{
    uint64_t found = wly_map_get(&catalog->stream_by_key, key, input);
    if (found) {
        return (uint32_t)found - 1;
    }
    if (catalog->is_frozen) {
        catalog->problem = CHANGED;
        return 0;
    }
    if (catalog->streams.count == WLY_MAX_STREAMS) {
        catalog->problem = "it has more than 4,194,304 streams; split it";
        return 0;
    }
    struct wly_stream *stream = wly_allocate(1, sizeof *stream);
    stream->info = *info;
    stream->info.role = wly_catalog_keep_text(catalog, info->role);
    stream->info.process = wly_catalog_keep_text(catalog, info->process);
    stream->info.host = wly_catalog_keep_text(catalog, info->host);
    stream->info.input = input;
    stream->info.records = stream->info.lost = 0;
    stream->clock = info->clock ? keep_clock(catalog, info->clock) : NULL;
    stream->info.clock = stream->clock ? &stream->clock->definition : NULL;
    const char *clock_name =
        info->clock && !info->clock_name ? info->clock->name : info->clock_name;
    stream->info.clock_name = wly_catalog_keep_text(catalog, clock_name);
    *WLY_APPEND(&catalog->streams) = stream;
    wly_map_put(&catalog->stream_by_key, key, input, catalog->streams.count);
    return (uint32_t)catalog->streams.count - 1;
}

uint64_t wly_catalog_named_id(struct wly_catalog *catalog, const char *name)
{
    uint64_t number;
    bool is_number = (name[0] != '0' || !name[1]) && wly_parse_u64(name, &number) &&
                     number >> 32 != FIRST_NAMED_ID >> 32;
    return is_number ? number : FIRST_NAMED_ID + wly_names_add(&catalog->id_names, name);
}

void wly_catalog_set(struct wly_catalog *catalog, const char *key, const char *value)
{
    struct whylate_property property = {wly_catalog_keep_text(catalog, key),
                                        wly_catalog_keep_text(catalog, value)};
    uint64_t found = wly_map_get(&catalog->property_by_key, (uintptr_t)property.key, 0);
    if (found) {
        catalog->properties.items[found - 1] = property;
        return;
    }
    *WLY_APPEND(&catalog->properties) = property;
    wly_map_put(&catalog->property_by_key, (uintptr_t)property.key, 0, catalog->properties.count);
}

void wly_catalog_warn(struct wly_catalog *catalog, const char *warning)
{
    bool is_known = wly_names_find(&catalog->warnings, warning) != WLY_NO_NAME;
    if (!is_known && catalog->warnings.texts.count >= MAX_WARNINGS) {
        warning = "further warnings are left out";
    }
    wly_names_add(&catalog->warnings, warning);
}

void wly_catalog_restart(struct wly_catalog *catalog)
{
    for (size_t i = 0; i < catalog->streams.count; i++) {
        struct wly_stream *stream = catalog->streams.items[i];
        stream->info.records = stream->info.lost = stream->next_ordinal = 0;
    }
}

uint32_t whylate_reader_event_count(const struct whylate_reader *reader)
{
    return (uint32_t)wly_reader_catalog(reader)->events.count;
}

const struct whylate_event *whylate_reader_event(const struct whylate_reader *reader,
                                                 uint32_t event)
{
    const struct wly_catalog *catalog = wly_reader_catalog(reader);
    return event < catalog->events.count ? catalog->events.items[event] : NULL;
}

uint32_t whylate_reader_stream_count(const struct whylate_reader *reader)
{
    return (uint32_t)wly_reader_catalog(reader)->streams.count;
}

const struct whylate_stream_info *whylate_reader_stream(const struct whylate_reader *reader,
                                                        uint32_t stream)
{
    const struct wly_catalog *catalog = wly_reader_catalog(reader);
    return stream < catalog->streams.count ? &catalog->streams.items[stream]->info : NULL;
}

const struct whylate_property *whylate_reader_property_at(const struct whylate_reader *reader,
                                                          size_t index)
{
    const struct wly_catalog *catalog = wly_reader_catalog(reader);
    return index < catalog->properties.count ? &catalog->properties.items[index] : NULL;
}

const char *whylate_reader_property(const struct whylate_reader *reader, const char *key)
{
    const struct whylate_property *property;
    for (size_t i = 0; (property = whylate_reader_property_at(reader, i)); i++) {
        if (strcmp(property->key, key) == 0) {
            return property->value;
        }
    }
    return NULL;
}

/* Of several inputs, another may go on. */
uint64_t wly_reader_detached_ns(const struct whylate_reader *reader)
{
    const char *text = whylate_reader_property(reader, WLY_DETACHED_PROPERTY);
    uint64_t ns;
    return text && !wly_reader_path_at(reader, 1) && wly_parse_u64(text, &ns) ? ns : UINT64_MAX;
}

const char *whylate_reader_warning(const struct whylate_reader *reader, size_t index)
{
    const struct wly_catalog *catalog = wly_reader_catalog(reader);
    return index < catalog->warnings.texts.count ? catalog->warnings.texts.items[index] : NULL;
}

const char *whylate_reader_id_text(const struct whylate_reader *reader, uint64_t id,
                                   char buffer[WHYLATE_ID_TEXT_BYTES])
{
    const struct wly_catalog *catalog = wly_reader_catalog(reader);
    if (id - FIRST_NAMED_ID < catalog->id_names.texts.count) {
        return catalog->id_names.texts.items[id - FIRST_NAMED_ID];
    }
    char *digits = &buffer[WHYLATE_ID_TEXT_BYTES - 1];
    *digits = '\0';
    do {
        *--digits = (char)('0' + id % 10);
        id /= 10;
    } while (id);
    return memmove(buffer, digits, (size_t)(&buffer[WHYLATE_ID_TEXT_BYTES] - digits));
}
