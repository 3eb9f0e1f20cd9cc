#include "live/schema.h"

#include <sys/stat.h>

#include "base/json.h"

#include "base/text.h"
#include "base/yaml.h"
#include "format/evidence.h"

#define VERSION_KEY "whylate_schema"

static const char *keep(struct wly_schema *schema, const char *text)
{
    uint32_t number = wly_names_add(&schema->texts, text ? text : "");
    return schema->texts.texts.items[number];
}

static void add_event(struct wly_schema *schema, const struct whylate_event *event)
{
    struct whylate_field *fields = wly_allocate(event->field_count, sizeof *fields);
    for (uint32_t i = 0; i < event->field_count; i++) {
        const struct whylate_field *field = &event->fields[i];
        fields[i] = (struct whylate_field){.name = keep(schema, field->name),
                                           .type = field->type,
                                           .unit = keep(schema, field->unit),
                                           .description = keep(schema, field->description),
                                           .labels = keep(schema, field->labels)};
    }
    *WLY_APPEND(&schema->events) =
        (struct whylate_event){.name = keep(schema, event->name),
                               .kind = event->kind,
                               .space = keep(schema, event->space),
                               .child_space = keep(schema, event->child_space),
                               .description = keep(schema, event->description),
                               .fields = fields,
                               .field_count = event->field_count};
}

/* By all that tells events apart, so that the order in which probes first ran leaves no trace. */
static int compare_events(const void *left, const void *right)
{
    const struct whylate_event *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    order = order ? order : WLY_COMPARE(a->kind, b->kind);
    order = order ? order : strcmp(a->space, b->space);
    order = order ? order : strcmp(a->child_space, b->child_space);
    order = order ? order : WLY_COMPARE(a->field_count, b->field_count);
    for (uint32_t i = 0; order == 0 && i < a->field_count; i++) {
        order = strcmp(a->fields[i].name, b->fields[i].name);
        order = order ? order : WLY_COMPARE(a->fields[i].type, b->fields[i].type);
    }
    return order ? order : strcmp(a->description, b->description);
}

static void sort_events(struct wly_schema *schema)
{
    if (schema->events.count > 0) {
        qsort(schema->events.items, schema->events.count, sizeof(struct whylate_event),
              compare_events);
    }
}

int wly_schema_read(struct wly_schema *schema, struct whylate_reader *reader,
                    struct whylate_error *error)
{
    struct whylate_batch batch;
    int status;
    do {
        status = whylate_reader_next(reader, &batch, error);
    } while (status > 0);
    for (uint32_t i = 0; i < whylate_reader_event_count(reader); i++) {
        const struct whylate_event *event = whylate_reader_event(reader, i);
        if (event->kind != WHYLATE_KIND_LOSS && !wly_is_collectors(event)) {
            add_event(schema, event);
        }
    }
    sort_events(schema);
    return status;
}

static void save_text(struct wly_json *json, const char *key, const char *text)
{
    if (*text) {
        wly_json_text(json, key, text);
    }
}

void wly_schema_save(const struct wly_schema *schema, FILE *file)
{
    struct wly_json json = {.file = file};
    wly_json_begin_object(&json, NULL);
    wly_json_u64(&json, VERSION_KEY, 1);
    wly_json_begin_array(&json, "events");
    for (size_t i = 0; i < schema->events.count; i++) {
        const struct whylate_event *event = &schema->events.items[i];
        wly_json_begin_object(&json, NULL);
        wly_json_text(&json, "name", event->name);
        wly_json_text(&json, "kind", whylate_kind_name(event->kind));
        save_text(&json, "space", event->space);
        save_text(&json, "child_space", event->child_space);
        save_text(&json, "description", event->description);
        wly_json_begin_array(&json, "fields");
        for (uint32_t j = 0; j < event->field_count; j++) {
            const struct whylate_field *field = &event->fields[j];
            wly_json_begin_object(&json, NULL);
            wly_json_text(&json, "name", field->name);
            wly_json_text(&json, "type", whylate_type_name(field->type));
            save_text(&json, "unit", field->unit);
            save_text(&json, "labels", field->labels);
            save_text(&json, "description", field->description);
            wly_json_end_object(&json);
        }
        wly_json_end_array(&json);
        wly_json_end_object(&json);
    }
    wly_json_end_array(&json);
    wly_json_end_object(&json);
}

bool wly_schema_is_saved(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode)) {
        return false;
    }
    char head[256] = "";
    size_t head_bytes;
    wly_text_head(path, head, sizeof head, &head_bytes);
    if (strstr(head, "\"" VERSION_KEY "\"")) {
        return true;
    }
    /* A formatter may have moved the key to the end. */
    struct wly_yaml *root = wly_yaml_load(path, NULL);
    bool is_saved = wly_yaml_get(root, VERSION_KEY) != NULL;
    wly_yaml_free(root);
    return is_saved;
}

static int need_keys(const struct wly_yaml *node, const char *first, const char *second,
                     struct whylate_error *error)
{
    if (!wly_yaml_get(node, first) || !wly_yaml_get(node, second)) {
        return wly_yaml_fail(node, error,
                             "this needs \"%s\" and \"%s\"; save the schema again with `whylate "
                             "schema CAPTURE --json`",
                             first, second);
    }
    return 0;
}

static int load_field(const struct wly_yaml *node, struct whylate_field *field,
                      struct whylate_error *error)
{
    const char *type_names[WHYLATE_TYPE_TEXT + 1] = {0};
    for (int i = 0; i < WHYLATE_TYPE_TEXT; i++) {
        type_names[i] = whylate_type_name(WHYLATE_TYPE_U64 + i);
    }
    int type = 0;
    if (need_keys(node, "name", "type", error) < 0 ||
        wly_yaml_text(wly_yaml_get(node, "name"), &field->name, error) < 0 ||
        wly_yaml_choice(wly_yaml_get(node, "type"), type_names, &type, error) < 0 ||
        wly_yaml_text(wly_yaml_get(node, "unit"), &field->unit, error) < 0 ||
        wly_yaml_text(wly_yaml_get(node, "labels"), &field->labels, error) < 0) {
        return -1;
    }
    field->type = WHYLATE_TYPE_U64 + type;
    return wly_yaml_text(wly_yaml_get(node, "description"), &field->description, error);
}

static int load_event(struct wly_schema *schema, const struct wly_yaml *node,
                      struct whylate_error *error)
{
    const struct wly_yaml *list = wly_yaml_get(node, "fields");
    struct whylate_event event = {.field_count = (uint32_t)wly_yaml_length(list)};
    const char *kind_names[WHYLATE_KIND_LOSS + 1] = {0};
    for (int i = 0; i < WHYLATE_KIND_LOSS; i++) {
        kind_names[i] = whylate_kind_name(i);
    }
    int kind = 0;
    if (need_keys(node, "name", "kind", error) < 0 ||
        wly_yaml_text(wly_yaml_get(node, "name"), &event.name, error) < 0 ||
        wly_yaml_choice(wly_yaml_get(node, "kind"), kind_names, &kind, error) < 0 ||
        wly_yaml_text(wly_yaml_get(node, "space"), &event.space, error) < 0 ||
        wly_yaml_text(wly_yaml_get(node, "child_space"), &event.child_space, error) < 0 ||
        wly_yaml_text(wly_yaml_get(node, "description"), &event.description, error) < 0) {
        return -1;
    }
    if (event.field_count > WHYLATE_MAX_FIELDS) {
        return wly_yaml_fail(list, error, "an event has at most 32 fields; save the schema again");
    }
    struct whylate_field fields[WHYLATE_MAX_FIELDS] = {0};
    int status = 0;
    for (uint32_t i = 0; status == 0 && i < event.field_count; i++) {
        status = load_field(wly_yaml_at(list, i), &fields[i], error);
    }
    event.kind = kind;
    event.fields = fields;
    add_event(schema, &event);
    return status;
}

int wly_schema_load(struct wly_schema *schema, const char *path, struct whylate_error *error)
{
    struct wly_yaml *root = wly_yaml_load(path, error);
    uint64_t version = 0;
    int status = root ? need_keys(root, VERSION_KEY, "events", error) : -1;
    if (status == 0 &&
        (status = wly_yaml_u64(wly_yaml_get(root, VERSION_KEY), &version, error)) == 0 &&
        version != 1) {
        status = wly_yaml_fail(root, error, "a later whylate saved this schema; use that one");
    }
    const struct wly_yaml *events = wly_yaml_get(root, "events");
    for (size_t i = 0; status == 0 && i < wly_yaml_length(events); i++) {
        status = load_event(schema, wly_yaml_at(events, i), error);
    }
    wly_yaml_free(root);
    sort_events(schema);
    return status;
}

void wly_schema_free(struct wly_schema *schema)
{
    for (size_t i = 0; i < schema->events.count; i++) {
        free((void *)schema->events.items[i].fields);
    }
    free(schema->events.items);
    wly_names_free(&schema->texts);
}
