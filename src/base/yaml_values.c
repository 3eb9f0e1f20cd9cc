/* Looking into the YAML tree: keys, and scalars as numbers, truths, times and choices. */
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/names.h"
#include "base/units.h"
#include "base/yaml.h"

static int folded(char letter)
{
    return letter == '-' ? '_' : tolower((unsigned char)letter);
}

static bool same_word(const char *a, const char *b)
{
    for (; *a && folded(*a) == folded(*b); a++) {
        b++;
    }
    return !*a && !*b;
}

const struct wly_yaml *wly_yaml_get(const struct wly_yaml *map, const char *key)
{
    for (size_t i = 0; map && map->kind == WLY_YAML_MAP && i < map->count; i++) {
        if (same_word(map->items[i]->key, key)) {
            return map->items[i];
        }
    }
    return NULL;
}

/* The index of `word` in `known`. Otherwise fails, with the nearest of them or else all. */
static int find_word(const struct wly_yaml *node, const char *what, const char *word,
                     const char *const *known, struct whylate_error *error)
{
    char all[600] = "";
    size_t count = 0;
    for (; known[count]; count++) {
        if (same_word(word, known[count])) {
            return (int)count;
        }
        size_t used = strlen(all);
        snprintf(all + used, sizeof all - used, "%s%s", count ? ", " : "", known[count]);
    }
    const char *nearest = wly_nearest_name(word, known, count);
    if (nearest) {
        return wly_yaml_fail(node, error, "unknown %s \"%.80s\"; did you mean \"%s\"?", what, word,
                             nearest);
    }
    return wly_yaml_fail(node, error, "unknown %s \"%.80s\"; use one of: %s", what, word, all);
}

static int expected(const struct wly_yaml *node, const char *what, struct whylate_error *error)
{
    static const char *const kinds[] = {"empty", "", "a list", "a map"};
    const char *subject = node->key ? node->key : "this value";
    if (node->text) {
        return wly_yaml_fail(node, error, "%s is \"%.80s\"; write %s", subject, node->text, what);
    }
    return wly_yaml_fail(node, error, "%s is %s; write %s", subject, kinds[node->kind], what);
}

int wly_yaml_check_keys(const struct wly_yaml *map, const char *const *known,
                        struct whylate_error *error)
{
    if (!map || map->kind == WLY_YAML_NULL) {
        return 0;
    }
    if (map->kind != WLY_YAML_MAP) {
        return expected(map, "lines of \"key: value\", with a space after the colon", error);
    }
    for (size_t i = 0; i < map->count; i++) {
        const struct wly_yaml *item = map->items[i];
        if (find_word(item, "key", item->key, known, error) < 0) {
            return -1;
        }
        if (wly_yaml_get(map, item->key) != item) {
            return wly_yaml_fail(item, error, "\"%s\" is given twice; keep one", item->key);
        }
    }
    return 0;
}

size_t wly_yaml_length(const struct wly_yaml *node)
{
    if (!node || node->kind == WLY_YAML_NULL) {
        return 0;
    }
    return node->kind == WLY_YAML_LIST ? node->count : 1;
}

const struct wly_yaml *wly_yaml_at(const struct wly_yaml *node, size_t index)
{
    return node->kind == WLY_YAML_LIST ? node->items[index] : node;
}

int wly_yaml_text(const struct wly_yaml *node, const char **value, struct whylate_error *error)
{
    if (!node) {
        return 0;
    }
    if (!node->text) {
        return expected(node, "text", error);
    }
    *value = node->text;
    return 0;
}

/* Also takes "+5", "1_000_000" and "1e6". */
static bool parse_whole(const char *text, uint64_t *value)
{
    char digits[48];
    size_t length = 0;
    for (text += *text == '+'; *text && length + 1 < sizeof digits; text++) {
        if (*text != '_' || length == 0) {
            digits[length++] = *text;
        }
    }
    digits[length] = '\0';
    if (*text || !isdigit((unsigned char)digits[0])) {
        return false;
    }
    if (wly_parse_u64(digits, value)) {
        return true;
    }
    char *end;
    double number = strtod(digits, &end);
    if (*end || number != floor(number) || number >= 0x1p53) {
        return false;
    }
    *value = (uint64_t)number;
    return true;
}

int wly_yaml_u64(const struct wly_yaml *node, uint64_t *value, struct whylate_error *error)
{
    if (node && (!node->text || !parse_whole(node->text, value))) {
        return expected(node, "a whole number from 0 to 2^64 - 1", error);
    }
    return 0;
}

int wly_yaml_i64(const struct wly_yaml *node, int64_t *value, struct whylate_error *error)
{
    if (!node) {
        return 0;
    }
    bool is_negative = node->text && node->text[0] == '-';
    uint64_t magnitude;
    if (!node->text || !parse_whole(node->text + is_negative, &magnitude) ||
        magnitude > (uint64_t)INT64_MAX + is_negative) {
        return expected(node, "a whole number that fits in 64 bits", error);
    }
    *value = (int64_t)(is_negative ? 0 - magnitude : magnitude);
    return 0;
}

int wly_yaml_f64(const struct wly_yaml *node, double *value, struct whylate_error *error)
{
    if (!node) {
        return 0;
    }
    char *end = NULL;
    double number = node->text ? strtod(node->text, &end) : 0;
    uint64_t whole;
    if (node->text && *end && parse_whole(node->text, &whole)) {
        number = (double)whole;
    } else if (end == node->text || *end || !isfinite(number)) {
        return expected(node, "a number such as 2.5", error);
    }
    *value = number;
    return 0;
}

int wly_yaml_bool(const struct wly_yaml *node, bool *value, struct whylate_error *error)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    if (!node) {
        return 0;
    }
    for (size_t i = 0; node->text && i < WLY_COUNT_OF(words); i++) {
        if (same_word(node->text, words[i])) {
            *value = i % 2;
            return 0;
        }
    }
    return expected(node, "true or false", error);
}

int wly_yaml_duration(const struct wly_yaml *node, uint64_t *ns, struct whylate_error *error)
{
    if (node && (!node->text || !wly_parse_duration(node->text, ns))) {
        return expected(node, "a time with its unit, such as 250us or 1.5s", error);
    }
    return 0;
}

int wly_yaml_choice(const struct wly_yaml *node, const char *const *choices, int *value,
                    struct whylate_error *error)
{
    if (!node) {
        return 0;
    }
    if (!node->text) {
        return expected(node, "one word", error);
    }
    int index = find_word(node, node->key ? node->key : "value", node->text, choices, error);
    if (index < 0) {
        return -1;
    }
    *value = index;
    return 0;
}
