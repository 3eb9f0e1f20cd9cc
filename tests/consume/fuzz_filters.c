/* Any text as patterns, a filter, entities, a template, statistics and a saved schema. */
#include <sys/mman.h>
#include <unistd.h>

#include <whylate/builtin.h>

#include "format/narrowing.h"
#include "format/pattern.h"
#include "live/schema.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void try_filter(const char *text)
{
    static const struct whylate_field fields[] = {
        {.name = "bytes", .type = WHYLATE_TYPE_U64},
        {.name = "kind", .type = WHYLATE_TYPE_ENUM, .labels = "read,write"},
        {.name = "note", .type = WHYLATE_TYPE_TEXT}};
    static const struct whylate_event event = {.name = "e", .fields = fields, .field_count = 3};
    struct wly_filter filter;
    struct wly_bound_filter bound;
    const char *stop;
    if (!wly_filter_parse(&filter, text, &stop) && !wly_filter_bind(&filter, &event, &bound)) {
        uint64_t values[] = {64, 1, (uintptr_t) "abc"};
        wly_filter_passes(&filter, &bound,
                          &(struct wly_filtered_record){.values = values, .text_is_pointer = true});
    }
    struct wly_labels labels = {.rest = text, .value = -1};
    while (wly_labels_next(&labels)) {
    }
}

static void try_file(const uint8_t *data, size_t size)
{
    int file = memfd_create("input", 0);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    if (write(file, data, size) != (ssize_t)size) {
        abort();
    }
    struct whylate_consumer consumer;
    struct whylate_statistics_options options = {.declarations = path};
    if (whylate_statistics_consumer(&consumer, "/dev/null", &options, NULL) == 0) {
        consumer.free(consumer.state);
    }
    struct wly_schema schema = {0};
    struct wly_schema_changes changes = {0};
    if (wly_schema_load(&schema, path, NULL) == 0) {
        wly_schema_compare(&schema, &schema, &changes);
    }
    wly_names_free(&changes.breaks);
    wly_names_free(&changes.additions);
    wly_schema_free(&schema);
    close(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = wly_format_text("%.*s", (int)size, (const char *)data);
    wly_patterns_match(text, "l1.miss");
    try_filter(text);
    struct wly_narrowing rules = {0};
    wly_narrowing_set(&rules, "entities", text);
    wly_narrowing_set(&rules, "one-in", text);
    struct whylate_consumer consumer;
    if (whylate_text_consumer(&consumer, "/dev/null", &(struct whylate_text_options){.line = text},
                              NULL) == 0) {
        consumer.free(consumer.state);
    }
    try_file(data, size);
    free(text);
    return 0;
}
