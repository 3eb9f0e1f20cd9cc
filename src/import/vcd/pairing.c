/* The user's YAML file of channels, for signals whose names do not pair them. */
#include "base/words.h"
#include "base/yaml.h"
#include "import/vcd/waveform.h"

/* Whether `path` is the variable's, or an end of that which begins after a dot. */
static bool is_called(const struct wly_vcd_design *design, const struct wly_vcd_variable *variable,
                      const char *path, size_t length, bool *is_whole)
{
    const char *name = variable->name;
    for (uint32_t scope = variable->scope;; scope = design->scopes.items[scope].parent) {
        const size_t bytes = strlen(name);
        if (bytes > length || strncasecmp(path + length - bytes, name, bytes) != 0) {
            return false;
        }
        if (bytes == length) {
            *is_whole = scope == 0;
            return true;
        }
        length -= bytes + 1;
        if (path[length] != '.' || scope == 0) {
            return false;
        }
        name = design->scopes.items[scope].name;
    }
}

static int fail_on_unknown(const struct wly_vcd_design *design, const struct wly_yaml *node,
                           const char *path, struct whylate_error *error)
{
    const char *dot = strrchr(path, '.');
    const char *nearest =
        wly_nearest_name(dot ? dot + 1 : path, (const char *const *)design->names.texts.items,
                         design->names.texts.count);
    return wly_yaml_fail(node, error, "the waveform has no signal %s; %s%s", path,
                         nearest ? "check its scopes, or try " : "its $var lines name them",
                         nearest ? nearest : "");
}

/* Leaves `*found` NULL if no signal has that path. */
static int find_variable(const struct wly_vcd_design *design, const struct wly_yaml *node,
                         const char *path, size_t length, const struct wly_vcd_variable **found,
                         struct whylate_error *error)
{
    const struct wly_vcd_variable *rival = NULL;
    *found = NULL;
    for (size_t i = 0; i < design->variables.count; i++) {
        const struct wly_vcd_variable *variable = &design->variables.items[i];
        bool is_whole = false;
        if (!is_called(design, variable, path, length, &is_whole)) {
            continue;
        }
        if (is_whole) {
            *found = variable;
            return 0;
        }
        if (*found && memcmp(&(*found)->code, &variable->code, sizeof variable->code) != 0) {
            rival = variable;
        }
        *found = *found ? *found : variable;
    }
    if (!rival) {
        return 0;
    }
    char *first = wly_vcd_path(design, (*found)->scope, (*found)->name);
    char *second = wly_vcd_path(design, rival->scope, rival->name);
    wly_yaml_fail(node, error, "%s could be %s or %s; give more of its path", path, first, second);
    free(first);
    free(second);
    return -1;
}

/* "tb.full", "not tb.full" or "tb.valid[2]". */
static int read_bits(struct wly_waveform *waveform, const struct wly_yaml *node, bool is_flag,
                     struct wly_vcd_bits *bits, uint32_t *scope, struct whylate_error *error)
{
    const char *path = NULL;
    if (wly_yaml_text(node, &path, error) < 0 || !path) {
        return node ? -1 : 0;
    }
    const size_t negation = strncasecmp(path, "not ", 4) == 0 ? 4 : *path == '!' || *path == '~';
    path += negation + strspn(path + negation, " ");
    const struct wly_vcd_variable *variable;
    const char *index = strrchr(path, '[');
    if (find_variable(&waveform->design, node, path, strlen(path), &variable, error) < 0) {
        return -1;
    }
    const bool is_one_bit = !variable && index;
    if (is_one_bit && find_variable(&waveform->design, node, path, (size_t)(index - path),
                                    &variable, error) < 0) {
        return -1;
    }
    if (!variable) {
        return fail_on_unknown(&waveform->design, node, path, error);
    }
    char *end = NULL;
    const uint64_t shift = is_one_bit ? strtoull(index + 1, &end, 10) : 0;
    const uint32_t width = is_one_bit ? 1 : WLY_MIN(variable->width, 64);
    if (shift >= WLY_MIN(variable->width, 64) || (end && strcmp(end, "]") != 0) ||
        (is_flag && width != 1)) {
        return wly_yaml_fail(node, error, "%s has %u bits; name one of its lowest 64, as in %s[0]",
                             variable->name, variable->width, variable->name);
    }
    *bits = (struct wly_vcd_bits){wly_vcd_want(&waveform->changes, variable), (uint8_t)shift,
                                  (uint8_t)width, negation > 0};
    *scope = variable->scope;
    return 0;
}

static int read_unit(struct wly_waveform *waveform, const struct wly_yaml *node, const char **unit,
                     struct whylate_error *error)
{
    if (wly_yaml_text(node, unit, error) < 0) {
        return -1;
    }
    *unit = *unit ? wly_waveform_keep(waveform, wly_copy_text(*unit)) : NULL;
    return 0;
}

static int read_request(const struct wly_waveform *waveform, const struct wly_yaml *node,
                        struct wly_vcd_pair *pair, struct whylate_error *error)
{
    const char *name = NULL;
    if (wly_yaml_text(node, &name, error) < 0 || !name) {
        return node ? -1 : 0;
    }
    for (size_t i = 0; i < waveform->pairs.count; i++) {
        const struct wly_vcd_pair *earlier = &waveform->pairs.items[i];
        pair->request = strcmp(earlier->name, name) == 0 ? (uint32_t)i : pair->request;
        if (earlier->request != WLY_VCD_NONE && earlier->request == pair->request) {
            return wly_yaml_fail(node, error, "%s already follows %s, and only one channel can",
                                 earlier->name, name);
        }
    }
    if (pair->request == WLY_VCD_NONE) {
        return wly_yaml_fail(node, error, "no channel above this one is called %s; put it first",
                             name);
    }
    int depth = 1;
    for (uint32_t at = pair->request; at != WLY_VCD_NONE; at = waveform->pairs.items[at].request) {
        depth++;
    }
    return depth > WLY_VCD_MAX_FOLLOWED
               ? wly_yaml_fail(node, error, "at most %d channels can follow one another",
                               WLY_VCD_MAX_FOLLOWED)
               : 0;
}

static int read_channel(struct wly_waveform *waveform, const struct wly_yaml *node,
                        struct whylate_error *error)
{
    static const char *const keys[] = {"valid", "ready", "clock", "data",    "id", "last",
                                       "reset", "from",  "to",    "follows", NULL};
    struct wly_vcd_pair pair = wly_vcd_empty_pair();
    struct wly_vcd_bits clock = WLY_VCD_NO_BITS;
    struct wly_vcd_bits *const bits[] = {&pair.valid, &pair.ready, &clock,     &pair.data,
                                         &pair.id,    &pair.last,  &pair.reset};
    if (wly_yaml_check_keys(node, keys, error) < 0) {
        return -1;
    }
    if (!wly_yaml_get(node, "valid")) {
        return wly_yaml_fail(node, error, "channel %s needs the key valid", node->key);
    }
    for (size_t i = WLY_COUNT_OF(bits); i-- > 0;) { /* valid last, so that its scope stays */
        if (read_bits(waveform, wly_yaml_get(node, keys[i]), !wly_is_one_of(keys[i], "data id"),
                      bits[i], &pair.scope, error) < 0) {
            return -1;
        }
    }
    if (clock.is_inverted || clock.shift) {
        return wly_yaml_fail(wly_yaml_get(node, "clock"), error,
                             "a clock is a whole signal, and its rising edges count");
    }
    if (read_unit(waveform, wly_yaml_get(node, "from"), &pair.sender, error) < 0 ||
        read_unit(waveform, wly_yaml_get(node, "to"), &pair.receiver, error) < 0 ||
        read_request(waveform, wly_yaml_get(node, "follows"), &pair, error) < 0) {
        return -1;
    }
    pair.name = wly_waveform_keep(waveform, wly_copy_text(node->key));
    pair.data_name = "data";
    pair.payload = pair.data;
    pair.is_given = true;
    pair.clock = clock.signal;
    *WLY_APPEND(&waveform->pairs) = pair;
    return 0;
}

static int read_pairing(struct wly_waveform *waveform, const struct wly_yaml *root,
                        struct whylate_error *error)
{
    static const char *const keys[] = {"channels", "find", NULL};
    const struct wly_yaml *channels = wly_yaml_get(root, "channels");
    bool finds = true;
    if (wly_yaml_check_keys(root, keys, error) < 0 ||
        wly_yaml_bool(wly_yaml_get(root, "find"), &finds, error) < 0) {
        return -1;
    }
    if (!channels || channels->kind != WLY_YAML_MAP || channels->count > WLY_VCD_MAX_CHANNELS) {
        return wly_yaml_fail(channels ? channels : root, error,
                             "give up to 8,000 channels by name, as in "
                             "channels: {out: {valid: tb.req, ready: tb.gnt}}");
    }
    for (size_t i = 0; i < channels->count; i++) {
        if (read_channel(waveform, channels->items[i], error) < 0) {
            return -1;
        }
    }
    return finds;
}

int wly_vcd_load_pairing(struct wly_waveform *waveform, const char *path,
                         struct whylate_error *error)
{
    struct wly_yaml *root = wly_yaml_load(path, error);
    const int result = root ? read_pairing(waveform, root, error) : -1;
    wly_yaml_free(root);
    return result;
}
