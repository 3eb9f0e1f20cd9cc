/* Reading, copying and printing a scenario. Each key is checked alone here; see scenario_check.c.
 */
#include "keys.h"

#include "base/error.h"
#include "base/names.h"
#include "base/yaml.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static int read_map(void *owner, const struct nr_keys *keys, const struct wly_yaml *map,
                    struct whylate_error *error);
static void set_defaults(void *owner, const struct nr_keys *keys);

static void release(void *owner, const struct nr_keys *keys);

static void release_traffic(struct nr_traffic_list *traffic)
{
    while (traffic->count > 0) {
        release(&traffic->each[--traffic->count], &wly_nr_traffic_keys);
    }
}

static void release(void *owner, const struct nr_keys *keys)
{
    for (const struct nr_key *key = keys->each; key < keys->each + keys->count; key++) {
        void *value = (char *)owner + key->offset;
        if (nr_key_is_text(key)) {
            free(*(char **)value);
        } else if (nr_key_is_list(key)) {
            free(((struct nr_list *)value)->values);
        } else if (key->kind == NR_KEY_TRAFFIC) {
            release_traffic(value);
        } else if (key->kind == NR_KEY_SECTION) {
            release(value, key->inner);
        }
    }
}

/* Gives a shallow copy its own text and lists. */
static void unshare_values(void *owner, const struct nr_keys *keys)
{
    for (const struct nr_key *key = keys->each; key < keys->each + keys->count; key++) {
        void *value = (char *)owner + key->offset;
        struct nr_list *list = value;
        struct nr_traffic_list *traffic = value;
        if (nr_key_is_text(key) && *(char **)value != NULL) {
            *(char **)value = wly_copy_text(*(char **)value);
        } else if (nr_key_is_list(key) && list->values != NULL) {
            list->values = wly_copy(list->values, list->count * sizeof(double));
        } else if (key->kind == NR_KEY_SECTION) {
            unshare_values(value, key->inner);
        }
        for (int i = 0; key->kind == NR_KEY_TRAFFIC && i < traffic->count; i++) {
            unshare_values(&traffic->each[i], &wly_nr_traffic_keys);
        }
    }
}

/* As YAML, Python and JSON write it. */
static bool is_infinity(const char *text)
{
    text = text == NULL ? "" : text + (*text == '.');
    return strcasecmp(text, "inf") == 0 || strcasecmp(text, "infinity") == 0;
}

static int read_number(const struct nr_key *key, const struct wly_yaml *node, double *number,
                       struct whylate_error *error)
{
    bool whole = key->kind == NR_KEY_INTEGER || key->kind == NR_KEY_INTEGERS;
    if (isinf(key->most) && is_infinity(node->text)) {
        *number = INFINITY;
        return 0;
    }
    if (wly_yaml_f64(node, number, NULL) == 0 && *number >= key->least && *number <= key->most &&
        (!whole || *number == floor(*number))) {
        return 0;
    }
    return wly_yaml_fail(node, error, "%s cannot be %s; give a %snumber from %.10g to %.10g",
                         key->name, node->text != NULL ? node->text : "empty, a list or a map",
                         whole ? "whole " : "", key->least, key->most);
}

/* Points may be nested, as [[x, y], [x, y]], or flat. */
static int read_list(const struct nr_key *key, const struct wly_yaml *node, struct nr_list *list,
                     struct whylate_error *error)
{
    WLY_ARRAY(double) numbers = {0};
    int status = 0;
    bool paired = true;
    for (size_t i = 0; status == 0 && i < wly_yaml_length(node); i++) {
        const struct wly_yaml *item = wly_yaml_at(node, i);
        bool is_point = key->kind == NR_KEY_POINTS && item->kind == WLY_YAML_LIST;
        paired &= !is_point || (item->count == 2 && numbers.count % 2 == 0);
        for (size_t j = 0; status == 0 && j < (is_point ? item->count : 1); j++) {
            status =
                read_number(key, is_point ? item->items[j] : item, WLY_APPEND(&numbers), error);
        }
    }
    if (status == 0 && key->kind == NR_KEY_POINTS && (!paired || numbers.count % 2 != 0)) {
        status = wly_yaml_fail(node, error, "%s needs points; write each as [x, y]", key->name);
    }
    free(list->values);
    *list = (struct nr_list){numbers.items, (int)numbers.count};
    return status;
}

static int read_text(const struct nr_key *key, const struct wly_yaml *node, char **value,
                     struct whylate_error *error)
{
    const char *text = NULL;
    if (wly_yaml_text(node, &text, error) < 0) {
        return -1;
    }
    const char *slash = strrchr(node->path, '/');
    bool is_relative = key->kind == NR_KEY_PATH && text[0] != '/' && slash != NULL;
    free(*value);
    *value = wly_format_text("%.*s%s", is_relative ? (int)(slash + 1 - node->path) : 0, node->path,
                             text);
    return 0;
}

static int read_traffic(struct nr_traffic_list *traffic, const struct wly_yaml *node,
                        struct whylate_error *error)
{
    release_traffic(traffic);
    if (wly_yaml_length(node) > NR_MAX_TRAFFIC_MODELS) {
        return wly_yaml_fail(node, error,
                             "traffic has more than %d models; let each serve more ues",
                             NR_MAX_TRAFFIC_MODELS);
    }
    for (size_t i = 0; i < wly_yaml_length(node); i++) {
        const struct wly_yaml *item = wly_yaml_at(node, i);
        if (item->kind != WLY_YAML_MAP) {
            return wly_yaml_fail(item, error,
                                 "traffic needs models, such as {model: poisson, rate_hz: 50}");
        }
        struct nr_traffic_config *model = &traffic->each[traffic->count++];
        *model = (struct nr_traffic_config){0};
        set_defaults(model, &wly_nr_traffic_keys);
        if (read_map(model, &wly_nr_traffic_keys, item, error) < 0) {
            return -1;
        }
    }
    return 0;
}

/* A map changes the keys that it gives, `true` only turns the section on, and null or `false` turns
 * it off and forgets its keys. */
static int read_section(void *section, const struct nr_key *key, const struct wly_yaml *node,
                        struct whylate_error *error)
{
    bool on = node->kind == WLY_YAML_MAP;
    if (!on && node->kind != WLY_YAML_NULL && wly_yaml_bool(node, &on, NULL) < 0) {
        return wly_yaml_fail(node, error, "%s needs a map of its keys, such as {%s: %s}, or true",
                             key->name, key->inner->each->name, key->inner->each->usual);
    }
    *(bool *)section = on;
    if (!on) {
        set_defaults(section, key->inner);
    }
    return node->kind == WLY_YAML_MAP ? read_map(section, key->inner, node, error) : 0;
}

static int read_scenario(struct whylate_nr_scenario *scenario, const struct wly_yaml *map,
                         struct whylate_error *error)
{
    if (read_map(scenario, &wly_nr_scenario_keys, map, error) < 0) {
        return -1;
    }
    struct nr_preset_timing *timing = &scenario->preset;
    timing->sr_period_ms *= wly_yaml_get(map, "sr_period_slots") == NULL;
    timing->sr_grant_delay_ul_slots *= wly_yaml_get(map, "sr_grant_delay_slots") == NULL;
    timing->ul_harq_rtt_ul_slots *= wly_yaml_get(map, "ul_harq_rtt_slots") == NULL;
    wly_nr_follow_preset_timing(scenario);
    return 0;
}

static void apply_preset(struct whylate_nr_scenario *scenario, const char *name)
{
    const struct nr_preset *preset = wly_nr_presets;
    while (strcmp(wly_nr_preset_names[preset - wly_nr_presets], name) != 0) {
        preset++;
    }
    if (preset->base != NULL) {
        apply_preset(scenario, preset->base);
    }
    struct wly_yaml *map = wly_yaml_parse(name, preset->yaml, strlen(preset->yaml), NULL);
    read_scenario(scenario, map, NULL);
    wly_yaml_free(map);
    if (preset->timing.sr_period_ms > 0) {
        scenario->preset = preset->timing;
    }
}

static int read_presets(struct whylate_nr_scenario *scenario, const struct wly_yaml *node,
                        struct whylate_error *error)
{
    for (size_t i = 0; i < wly_yaml_length(node); i++) {
        int chosen = 0;
        if (wly_yaml_choice(wly_yaml_at(node, i), wly_nr_preset_names, &chosen, error) < 0) {
            return -1;
        }
        apply_preset(scenario, wly_nr_preset_names[chosen]);
    }
    return 0;
}

static void unset(const struct nr_key *key, void *value)
{
    if (key->kind == NR_KEY_REAL) {
        *(double *)value = NAN;
    } else if (nr_key_is_text(key)) {
        free(*(char **)value);
        *(char **)value = NULL;
    } else {
        *(int *)value = NR_UNSET;
    }
}

static int read_value(void *owner, const struct nr_key *key, const struct wly_yaml *node,
                      struct whylate_error *error)
{
    void *value = (char *)owner + key->offset;
    if (key->kind == NR_KEY_SECTION) {
        return read_section(value, key, node, error);
    }
    if (key->kind == NR_KEY_PRESET) {
        return read_presets(owner, node, error);
    }
    if (node->kind == WLY_YAML_NULL && strcmp(key->usual, "null") == 0) {
        unset(key, value);
        return 0;
    }
    double number = 0;
    bool on = false;
    int status;
    switch (key->kind) {
    case NR_KEY_INTEGER:
        status = read_number(key, node, &number, error);
        *(int *)value = status == 0 ? (int)number : 0;
        return status;
    case NR_KEY_SWITCH:
        status = wly_yaml_bool(node, &on, error);
        *(int *)value = on;
        return status;
    case NR_KEY_CHOICE:
        return wly_yaml_choice(node, key->choices, value, error);
    case NR_KEY_SEED:
        return wly_yaml_u64(node, value, error);
    case NR_KEY_REAL:
        return read_number(key, node, value, error);
    case NR_KEY_TEXT:
    case NR_KEY_PATH:
        return read_text(key, node, value, error);
    case NR_KEY_TRAFFIC:
        return read_traffic(value, node, error);
    default:
        return read_list(key, node, value, error);
    }
}

static void set_defaults(void *owner, const struct nr_keys *keys)
{
    for (const struct nr_key *key = keys->each; key < keys->each + keys->count; key++) {
        if (nr_key_is_stored(key)) {
            struct wly_yaml *node = wly_yaml_parse(key->name, key->usual, strlen(key->usual), NULL);
            read_value(owner, key, node, NULL);
            wly_yaml_free(node);
        }
    }
}

/* In any spelling that a map would take. */
static const struct nr_key *find_key(const struct nr_keys *keys, const char *name)
{
    struct wly_yaml item = {.key = (char *)name};
    struct wly_yaml *items[] = {&item};
    struct wly_yaml map = {.kind = WLY_YAML_MAP, .items = items, .count = 1};
    for (size_t i = 0; i < keys->count; i++) {
        if (wly_yaml_get(&map, keys->each[i].name) != NULL) {
            return &keys->each[i];
        }
    }
    return NULL;
}

/* Ended by NULL; the caller frees the array. */
static const char **names_of(const struct nr_keys *keys)
{
    const char **names = wly_allocate(keys->count + 1, sizeof *names);
    for (size_t i = 0; i < keys->count; i++) {
        names[i] = keys->each[i].name;
    }
    return names;
}

static int read_map(void *owner, const struct nr_keys *keys, const struct wly_yaml *map,
                    struct whylate_error *error)
{
    const char **names = names_of(keys);
    int status = wly_yaml_check_keys(map, names, error);
    free(names);
    for (size_t i = 0; status == 0 && i < keys->count; i++) {
        const struct nr_key *key = &keys->each[i];
        const struct wly_yaml *node = wly_yaml_get(map, key->name);
        if (node != NULL && key->same_as == NULL) {
            status = read_value(owner, key, node, error);
        } else if (node != NULL && wly_yaml_get(map, key->same_as) == NULL) {
            status = read_value(owner, find_key(keys, key->same_as), node, error);
        } else if (node != NULL) {
            status = wly_yaml_fail(node, error, "%s and %s are one key; give it once", key->name,
                                   key->same_as);
        }
    }
    return status;
}

struct whylate_nr_scenario *whylate_nr_scenario_new(void)
{
    struct whylate_nr_scenario *scenario = wly_allocate(1, sizeof *scenario);
    set_defaults(scenario, &wly_nr_scenario_keys);
    return scenario;
}

struct whylate_nr_scenario *wly_nr_scenario_copy(const struct whylate_nr_scenario *scenario)
{
    struct whylate_nr_scenario *copy = wly_copy(scenario, sizeof *scenario);
    unshare_values(copy, &wly_nr_scenario_keys);
    return copy;
}

void whylate_nr_scenario_free(struct whylate_nr_scenario *scenario)
{
    if (scenario != NULL) {
        release(scenario, &wly_nr_scenario_keys);
        free(scenario);
    }
}

/* Works on a copy, so that a failure leaves the scenario as it was. */
static int update(struct whylate_nr_scenario *scenario, const struct wly_yaml *map,
                  struct whylate_error *error)
{
    struct whylate_nr_scenario *copy = wly_nr_scenario_copy(scenario);
    int status = read_scenario(copy, map, error);
    if (status == 0) {
        struct whylate_nr_scenario old = *scenario;
        *scenario = *copy;
        *copy = old;
    }
    whylate_nr_scenario_free(copy);
    return status;
}

int whylate_nr_scenario_load(struct whylate_nr_scenario *scenario, const char *path,
                             struct whylate_error *error)
{
    struct wly_yaml *root = wly_yaml_load(path, error);
    if (root == NULL) {
        return -1;
    }
    int status = root->kind == WLY_YAML_NULL
                     ? wly_fail(error, "%s: it is empty; give keys, or {} for the defaults", path)
                     : update(scenario, root, error);
    wly_yaml_free(root);
    return status;
}

/* A key of the scenario, or one of a section, as in "edge.service_ms". */
struct path {
    const struct nr_key *section; /* NULL for the former */
    const struct nr_key *key;     /* NULL if it is unknown */
};

static struct path find_path(const char *name)
{
    char *outer = wly_copy_text(name);
    char *inner = outer;
    strsep(&inner, ".");
    struct path path = {.key = find_key(&wly_nr_scenario_keys, outer)};
    if (inner != NULL) {
        path.section = path.key != NULL && path.key->kind == NR_KEY_SECTION ? path.key : NULL;
        path.key = path.section != NULL ? find_key(path.section->inner, inner) : NULL;
    }
    free(outer);
    return path;
}

static int refuse_key(const char *name, const struct nr_key *section, struct whylate_error *error)
{
    const struct nr_keys *keys = section != NULL ? section->inner : &wly_nr_scenario_keys;
    const char **names = names_of(keys);
    const char *nearest =
        wly_nearest_name(section != NULL ? strchr(name, '.') + 1 : name, names, keys->count);
    free(names);
    if (nearest != NULL) {
        return wly_fail(error, "unknown key \"%s\"; did you mean \"%s\"?", name, nearest);
    }
    return wly_fail(error, "unknown key \"%s\"; `whylate-nr --show` lists the keys", name);
}

/* A value that was given alone has no file and line to name. */
static void drop_place(struct whylate_error *error, const char *name)
{
    char *cause = error != NULL ? strstr(error->message, ": ") : NULL;
    if (cause != NULL) {
        char *text = wly_copy_text(cause + 2);
        bool named = strstr(text, name) != NULL;
        wly_error_set(error, "%s%s%s", named ? "" : name, named ? "" : ": ", text);
        free(text);
    }
}

int whylate_nr_scenario_set(struct whylate_nr_scenario *scenario, const char *name,
                            const char *value, struct whylate_error *error)
{
    struct path path = find_path(name);
    const struct nr_key *key = path.key;
    if (key == NULL) {
        return refuse_key(name, path.section, error);
    }
    bool is_bare_list = (nr_key_is_list(key) || key->kind == NR_KEY_PRESET) &&
                        strchr(value, ',') != NULL && value[strspn(value, " ")] != '[';
    char *text = wly_format_text(is_bare_list ? "%s%s%s: [%s]" : "%s%s%s: %s",
                                 path.section != NULL ? path.section->name : "",
                                 path.section != NULL ? ":\n " : "", key->name, value);
    struct wly_yaml *map = wly_yaml_parse(key->name, text, strlen(text), error);
    int status = map != NULL ? update(scenario, map, error) : -1;
    if (status < 0) {
        drop_place(error, key->name);
    }
    wly_yaml_free(map);
    free(text);
    return status;
}

static void print_value(FILE *file, const void *owner, const struct nr_key *key);

/* With the fewest digits that read back as the same number. */
static void print_real(FILE *file, double value)
{
    char text[32] = ".inf";
    for (int digits = 15; isfinite(value) && digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value) {
            break;
        }
    }
    fputs(text, file);
}

static void print_list(FILE *file, const struct nr_list *list, bool points)
{
    fputc('[', file);
    for (int i = 0; i < list->count; i++) {
        fprintf(file, "%s%s", i > 0 ? ", " : "", points && i % 2 == 0 ? "[" : "");
        print_real(file, list->values[i]);
        fputs(points && i % 2 == 1 ? "]" : "", file);
    }
    fputc(']', file);
}

static void print_map(FILE *file, const void *owner, const struct nr_keys *keys)
{
    for (size_t i = 0; i < keys->count && nr_key_is_stored(&keys->each[i]); i++) {
        fprintf(file, "%s%s: ", i > 0 ? ", " : "{", keys->each[i].name);
        print_value(file, owner, &keys->each[i]);
    }
    fputc('}', file);
}

static void print_traffic(FILE *file, const struct nr_traffic_list *traffic)
{
    fputc('[', file);
    for (int i = 0; i < traffic->count; i++) {
        fputs(i > 0 ? ", " : "", file);
        print_map(file, &traffic->each[i], &wly_nr_traffic_keys);
    }
    fputc(']', file);
}

static void print_text(FILE *file, const char *text)
{
    fputc('\'', file);
    for (; *text != '\0'; text++) {
        fprintf(file, *text == '\'' ? "'%c" : "%c", *text);
    }
    fputc('\'', file);
}

static bool is_unset(const struct nr_key *key, const void *value)
{
    if (strcmp(key->usual, "null") != 0) {
        return false;
    }
    if (key->kind == NR_KEY_REAL) {
        return isnan(*(const double *)value);
    }
    if (key->kind == NR_KEY_SECTION) {
        return !*(const bool *)value;
    }
    return nr_key_is_text(key) ? *(char *const *)value == NULL : *(const int *)value == NR_UNSET;
}

static void print_value(FILE *file, const void *owner, const struct nr_key *key)
{
    const void *value = (const char *)owner + key->offset;
    if (is_unset(key, value)) {
        fputs("null", file);
    } else if (key->kind == NR_KEY_INTEGER) {
        fprintf(file, "%d", *(const int *)value);
    } else if (key->kind == NR_KEY_SWITCH) {
        fputs(*(const int *)value ? "true" : "false", file);
    } else if (key->kind == NR_KEY_CHOICE) {
        fputs(key->choices[*(const int *)value], file);
    } else if (key->kind == NR_KEY_SEED) {
        fprintf(file, "%" PRIu64, *(const uint64_t *)value);
    } else if (key->kind == NR_KEY_REAL) {
        print_real(file, *(const double *)value);
    } else if (nr_key_is_list(key)) {
        print_list(file, value, key->kind == NR_KEY_POINTS);
    } else if (key->kind == NR_KEY_TRAFFIC) {
        print_traffic(file, value);
    } else if (key->kind == NR_KEY_SECTION) {
        print_map(file, value, key->inner);
    } else {
        print_text(file, *(char *const *)value);
    }
}

char *whylate_nr_scenario_get(const struct whylate_nr_scenario *scenario, const char *name)
{
    struct path path = find_path(name);
    char *text = NULL;
    size_t bytes;
    FILE *file =
        path.key != NULL && nr_key_is_stored(path.key) ? open_memstream(&text, &bytes) : NULL;
    if (file != NULL) {
        size_t offset = path.section != NULL ? path.section->offset : 0;
        print_value(file, (const char *)scenario + offset, path.key);
        fclose(file);
    }
    return text;
}

const char *whylate_nr_scenario_key(size_t index)
{
    /* The first is `preset`, which has no value. */
    return index < wly_nr_scenario_keys.count - 1 ? wly_nr_scenario_keys.each[index + 1].name
                                                  : NULL;
}
