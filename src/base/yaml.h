/* A YAML file as a small tree, with errors that name the file and the line.
 *
 *     struct wly_yaml *root = wly_yaml_load(path, error);
 *     static const char *const keys[] = {"steps", "period", NULL};
 *     if (!root || wly_yaml_check_keys(root, keys, error) < 0 ||
 *         wly_yaml_u64(wly_yaml_get(root, "steps"), &steps, error) < 0) { ... }
 *     wly_yaml_free(root);
 *
 * Aliases and merge keys ("<<") are expanded. A repeated key and a second document are errors.
 */
#ifndef WLY_BASE_YAML_H
#define WLY_BASE_YAML_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <whylate/error.h>

#define WLY_YAML_MAX_BYTES (4U << 20) /* of the file, and of its text with aliases expanded */
#define WLY_YAML_MAX_NODES 200000U
#define WLY_YAML_MAX_DEPTH 32

enum wly_yaml_kind {
    WLY_YAML_NULL, /* also an empty file */
    WLY_YAML_SCALAR,
    WLY_YAML_LIST,
    WLY_YAML_MAP
};

struct wly_yaml {
    enum wly_yaml_kind kind;
    const char *path;
    unsigned line;           /* from 1 */
    char *key;               /* NULL unless it is an item of a map */
    char *text;              /* NULL unless it is a scalar */
    struct wly_yaml **items; /* of a list or a map, in the file's order */
    size_t count;
};

struct wly_yaml *wly_yaml_load(const char *path, struct whylate_error *error);
/* The same for text in memory; `name` stands for the file in messages. */
struct wly_yaml *wly_yaml_parse(const char *name, const char *text, size_t bytes,
                                struct whylate_error *error);
void wly_yaml_free(struct wly_yaml *root); /* NULL is fine */

/* The item of `map` under `key`, whatever its letter case and with "-" as "_". NULL if there is
 * none, or if `map` is NULL or no map. */
const struct wly_yaml *wly_yaml_get(const struct wly_yaml *map, const char *key);

/* Fails unless `map` is a map, null or NULL, and has only `known` keys (ended by NULL). The message
 * names the nearest known key. */
int wly_yaml_check_keys(const struct wly_yaml *map, const char *const *known,
                        struct whylate_error *error);

/* A node as a list: NULL and null have no item, and a scalar or a map is its own only item. */
size_t wly_yaml_length(const struct wly_yaml *node);
const struct wly_yaml *wly_yaml_at(const struct wly_yaml *node, size_t index);

/* These return 0 and leave `*value` alone if `node` is NULL, so that it can hold a default. */
int wly_yaml_text(const struct wly_yaml *node, const char **value, struct whylate_error *error);
int wly_yaml_u64(const struct wly_yaml *node, uint64_t *value, struct whylate_error *error);
int wly_yaml_i64(const struct wly_yaml *node, int64_t *value, struct whylate_error *error);
int wly_yaml_f64(const struct wly_yaml *node, double *value, struct whylate_error *error);
int wly_yaml_bool(const struct wly_yaml *node, bool *value, struct whylate_error *error);
int wly_yaml_duration(const struct wly_yaml *node, uint64_t *ns, struct whylate_error *error);
/* The index of the node's text among `choices` (ended by NULL). */
int wly_yaml_choice(const struct wly_yaml *node, const char *const *choices, int *value,
                    struct whylate_error *error);

/* Sets "FILE:LINE: " and the message. Returns -1. */
int wly_yaml_fail(const struct wly_yaml *node, struct whylate_error *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
