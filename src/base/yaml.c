/* Builds the tree from libyaml's events, so that the limits hold before memory is spent. */
#include "base/yaml.h"

#include <errno.h>
#include <stdarg.h>
#include <yaml.h>

#include "base/error.h"
#include "base/names.h"

/* The tree's owner. Nodes are freed from this list, so a failed parse need not unwind anything. */
struct document {
    struct wly_yaml root; /* first: wly_yaml_free() gets its address */
    char *path;
    WLY_ARRAY(struct wly_yaml *) nodes;
};

struct builder {
    yaml_parser_t parser;
    yaml_event_t event;
    struct document *document;
    const char *text;
    size_t text_bytes;
    size_t scalar_bytes;
    struct wly_names anchor_names;
    WLY_ARRAY(const struct wly_yaml *) anchors;
    struct whylate_error *error;
};

int wly_yaml_fail(const struct wly_yaml *node, struct whylate_error *error, const char *format, ...)
{
    char message[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return wly_fail(error, "%s:%u: %s", node->path, node->line, message);
}

static struct wly_yaml *refuse(struct builder *builder, const char *why)
{
    wly_error_set(builder->error, "%s:%zu: %s", builder->document->path,
                  builder->event.start_mark.line + 1, why);
    return NULL;
}

static int describe_syntax_error(const struct builder *builder)
{
    const yaml_parser_t *parser = &builder->parser;
    const char *path = builder->document->path;
    const char *problem = parser->problem ? parser->problem : "out of memory";
    if (parser->error == YAML_READER_ERROR) {
        size_t line = 1;
        for (size_t i = 0; i < parser->problem_offset && i < builder->text_bytes; i++) {
            line += builder->text[i] == '\n';
        }
        return wly_fail(builder->error, "%s:%zu: %s; save the file as UTF-8 text", path, line,
                        problem);
    }
    return wly_fail(builder->error,
                    "%s:%zu: not YAML at column %zu: %s; indent with spaces, and quote text that "
                    "starts with * or ! or holds a colon",
                    path, parser->problem_mark.line + 1, parser->problem_mark.column + 1, problem);
}

static int next_event(struct builder *builder)
{
    yaml_event_delete(&builder->event);
    return yaml_parser_parse(&builder->parser, &builder->event) ? 0
                                                                : describe_syntax_error(builder);
}

static struct wly_yaml *new_node(struct builder *builder, enum wly_yaml_kind kind, const char *text,
                                 int depth)
{
    builder->scalar_bytes += text ? strlen(text) : 0;
    if (depth > WLY_YAML_MAX_DEPTH) {
        return refuse(builder, "nested more than 32 deep; flatten it");
    }
    if (builder->document->nodes.count >= WLY_YAML_MAX_NODES ||
        builder->scalar_bytes > WLY_YAML_MAX_BYTES) {
        return refuse(builder, "more than 200,000 values or 4 MiB, counting aliases; shorten it");
    }
    struct wly_yaml *node = wly_allocate(1, sizeof *node);
    *WLY_APPEND(&builder->document->nodes) = node;
    node->kind = kind;
    node->path = builder->document->path;
    node->line = (unsigned)builder->event.start_mark.line + 1;
    node->text = text ? wly_copy_text(text) : NULL;
    return node;
}

static void add_item(struct wly_yaml *parent, struct wly_yaml *item)
{
    bool is_full = (parent->count & (parent->count - 1)) == 0; /* room doubles at powers of two */
    if (is_full) {
        parent->items = wly_resize(parent->items, parent->count * 2, sizeof(struct wly_yaml *));
    }
    parent->items[parent->count++] = item;
}

static struct wly_yaml *copy_node(struct builder *builder, const struct wly_yaml *from, int depth)
{
    struct wly_yaml *node = new_node(builder, from->kind, from->text, depth);
    for (size_t i = 0; node && i < from->count; i++) {
        const char *key = from->items[i]->key;
        builder->scalar_bytes += key ? strlen(key) : 0;
        struct wly_yaml *item = copy_node(builder, from->items[i], depth + 1);
        if (!item) {
            return NULL;
        }
        item->key = key ? wly_copy_text(key) : NULL;
        item->line = from->items[i]->line;
        add_item(node, item);
    }
    return node;
}

static struct wly_yaml *build_node(struct builder *builder, int depth);

static struct wly_yaml *build_scalar(struct builder *builder, int depth)
{
    const char *text = (const char *)builder->event.data.scalar.value;
    const char *tag = (const char *)builder->event.data.scalar.tag;
    if (tag && tag[0] == '!') {
        return refuse(builder, "YAML reads text that starts with ! as a tag; put it in quotes");
    }
    if (strlen(text) != builder->event.data.scalar.length) {
        return refuse(builder, "text holds a NUL character; remove it");
    }
    bool is_null = builder->event.data.scalar.plain_implicit &&
                   (!*text || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0);
    return new_node(builder, is_null ? WLY_YAML_NULL : WLY_YAML_SCALAR, is_null ? NULL : text,
                    depth);
}

static struct wly_yaml *build_list(struct builder *builder, int depth)
{
    struct wly_yaml *list = new_node(builder, WLY_YAML_LIST, NULL, depth);
    while (list && next_event(builder) == 0) {
        if (builder->event.type == YAML_SEQUENCE_END_EVENT) {
            return list;
        }
        struct wly_yaml *item = build_node(builder, depth + 1);
        if (!item) {
            break;
        }
        add_item(list, item);
    }
    return NULL;
}

/* Adds what the maps under "<<" have and `map` lacks. */
static int merge_into(struct wly_yaml *map, struct wly_names *keys, const struct wly_yaml *merged,
                      struct whylate_error *error)
{
    for (size_t i = 0; i < wly_yaml_length(merged); i++) {
        const struct wly_yaml *from = wly_yaml_at(merged, i);
        if (from->kind != WLY_YAML_MAP) {
            return wly_yaml_fail(from, error, "\"<<\" merges maps only; give it an alias of one");
        }
        for (size_t j = 0; j < from->count; j++) {
            if (wly_names_find(keys, from->items[j]->key) == WLY_NO_NAME) {
                wly_names_add(keys, from->items[j]->key);
                add_item(map, from->items[j]);
            }
        }
    }
    return 0;
}

static int fill_map(struct builder *builder, struct wly_yaml *map, struct wly_names *keys,
                    int depth)
{
    const struct wly_yaml *merged = NULL;
    while (next_event(builder) == 0) {
        if (builder->event.type == YAML_MAPPING_END_EVENT) {
            return merge_into(map, keys, merged, builder->error);
        }
        const struct wly_yaml *key = build_node(builder, depth + 1);
        if (!key) {
            return -1;
        }
        if (key->kind != WLY_YAML_SCALAR) {
            return wly_yaml_fail(key, builder->error, "a key must be text; put it in quotes");
        }
        if (wly_names_find(keys, key->text) != WLY_NO_NAME) {
            return wly_yaml_fail(key, builder->error, "\"%s\" is given twice; keep one", key->text);
        }
        wly_names_add(keys, key->text);
        struct wly_yaml *item = next_event(builder) == 0 ? build_node(builder, depth + 1) : NULL;
        if (!item) {
            return -1;
        }
        item->key = wly_copy_text(key->text);
        item->line = key->line;
        if (strcmp(key->text, "<<") == 0) {
            merged = item;
        } else {
            add_item(map, item);
        }
    }
    return -1;
}

static struct wly_yaml *build_map(struct builder *builder, int depth)
{
    struct wly_yaml *map = new_node(builder, WLY_YAML_MAP, NULL, depth);
    struct wly_names keys = {0};
    bool is_filled = map && fill_map(builder, map, &keys, depth) == 0;
    wly_names_free(&keys);
    return is_filled ? map : NULL;
}

static struct wly_yaml *build_alias(struct builder *builder, int depth)
{
    const char *name = (const char *)builder->event.data.alias.anchor;
    uint32_t number = wly_names_find(&builder->anchor_names, name);
    if (number >= builder->anchors.count || !builder->anchors.items[number]) {
        return refuse(builder, "this alias has no anchor; put text that starts with * in quotes");
    }
    return copy_node(builder, builder->anchors.items[number], depth);
}

/* Builds the node that starts at the current event. */
static struct wly_yaml *build_node(struct builder *builder, int depth)
{
    const yaml_event_t *event = &builder->event;
    if (event->type == YAML_ALIAS_EVENT) {
        return build_alias(builder, depth);
    }
    struct wly_yaml *(*build)(struct builder *, int) = build_map;
    const yaml_char_t *anchor = event->data.mapping_start.anchor;
    if (event->type == YAML_SCALAR_EVENT) {
        build = build_scalar;
        anchor = event->data.scalar.anchor;
    } else if (event->type == YAML_SEQUENCE_START_EVENT) {
        build = build_list;
        anchor = event->data.sequence_start.anchor;
    }
    uint32_t number =
        anchor ? wly_names_add(&builder->anchor_names, (const char *)anchor) : WLY_NO_NAME;
    struct wly_yaml *node = build(builder, depth);
    if (number != WLY_NO_NAME) {
        *WLY_AT(&builder->anchors, number) = node;
    }
    return node;
}

static int build_document(struct builder *builder)
{
    struct wly_yaml *root = &builder->document->root;
    while (next_event(builder) == 0) {
        yaml_event_type_t type = builder->event.type;
        if (type == YAML_STREAM_END_EVENT) {
            return 0;
        }
        if (type == YAML_STREAM_START_EVENT || type == YAML_DOCUMENT_START_EVENT ||
            type == YAML_DOCUMENT_END_EVENT) {
            continue;
        }
        const struct wly_yaml *node = build_node(builder, 0);
        if (!node) {
            return -1;
        }
        if (node->kind == WLY_YAML_NULL) {
            continue;
        }
        if (root->kind != WLY_YAML_NULL) {
            return wly_yaml_fail(node, builder->error,
                                 "a second document starts here; remove the \"---\" before it");
        }
        *root = *node;
    }
    return -1;
}

struct wly_yaml *wly_yaml_parse(const char *name, const char *text, size_t bytes,
                                struct whylate_error *error)
{
    if (bytes > WLY_YAML_MAX_BYTES) {
        wly_error_set(error, "%s: larger than 4 MiB; is it the YAML file that you meant?", name);
        return NULL;
    }
    struct document *document = wly_allocate(1, sizeof *document);
    document->path = wly_copy_text(name);
    document->root = (struct wly_yaml){.path = document->path, .line = 1};
    struct builder builder = {
        .document = document, .text = text, .text_bytes = bytes, .error = error};
    int status;
    if (yaml_parser_initialize(&builder.parser)) {
        yaml_parser_set_input_string(&builder.parser, (const unsigned char *)text, bytes);
        status = build_document(&builder);
    } else {
        status = wly_fail(error, "%s: out of memory", name);
    }
    yaml_event_delete(&builder.event);
    yaml_parser_delete(&builder.parser);
    wly_names_free(&builder.anchor_names);
    free(builder.anchors.items);
    if (status < 0) {
        wly_yaml_free(&document->root);
        return NULL;
    }
    return &document->root;
}

struct wly_yaml *wly_yaml_load(const char *path, struct whylate_error *error)
{
    FILE *file = fopen(path, "rbe");
    if (!file) {
        wly_error_set(error, "%s: %s; check the path", path, strerror(errno));
        return NULL;
    }
    char *text = wly_resize(NULL, WLY_YAML_MAX_BYTES + 1, 1);
    size_t bytes = fread(text, 1, WLY_YAML_MAX_BYTES + 1, file);
    struct wly_yaml *root = NULL;
    if (ferror(file)) {
        wly_error_set(error, "%s: %s; give a readable YAML file", path, strerror(errno));
    } else {
        root = wly_yaml_parse(path, text, bytes, error);
    }
    fclose(file);
    free(text);
    return root;
}

void wly_yaml_free(struct wly_yaml *root)
{
    struct document *document = (struct document *)root;
    if (!document) {
        return;
    }
    for (size_t i = 0; i < document->nodes.count; i++) {
        struct wly_yaml *node = document->nodes.items[i];
        free(node->key);
        free(node->text);
        free(node->items);
        free(node);
    }
    free(document->nodes.items);
    free(document->path);
    free(document);
}
