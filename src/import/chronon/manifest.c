/* JSON is YAML, whose reader already bounds its input and names the line of a fault. */
#include "import/chronon/manifest.h"

#include "base/yaml.h"

static struct wly_yaml *load(struct wly_source *source, const char *name,
                             struct whylate_error *error)
{
    char *path = wly_format_text("%s/%s", wly_source_path(source), name);
    struct wly_yaml *root = wly_yaml_load(path, error);
    free(path);
    return root;
}

static const struct wly_yaml *require(const struct wly_yaml *map, const char *key,
                                      struct whylate_error *error)
{
    const struct wly_yaml *node = wly_yaml_get(map, key);
    if (!node) {
        wly_yaml_fail(map, error, "\"%s\" is missing; use the manifest as Chronon wrote it", key);
    }
    return node;
}

static bool get_number(const struct wly_yaml *map, const char *key, uint64_t *value,
                       struct whylate_error *error)
{
    const struct wly_yaml *node = require(map, key, error);
    return node && wly_yaml_u64(node, value, error) == 0;
}

static bool get_text(const struct wly_yaml *map, const char *key, const char **value,
                     struct whylate_error *error)
{
    const struct wly_yaml *node = require(map, key, error);
    return node && wly_yaml_text(node, value, error) == 0;
}

static int read_domain(struct wly_chronon_manifest *manifest, struct wly_source *source,
                       const struct wly_yaml *node, struct whylate_error *error)
{
    struct wly_chronon_domain domain = {0};
    struct whylate_exact_clock *clock = &domain.clock;
    uint64_t id = 0;
    if (!get_number(node, "id", &id, error) || !get_text(node, "name", &clock->name, error) ||
        !get_number(node, "period_num", &clock->period_num, error) ||
        !get_number(node, "period_den", &clock->period_den, error) ||
        !get_number(node, "phase_num", &clock->phase_num, error) ||
        !get_number(node, "phase_den", &clock->phase_den, error)) {
        return -1;
    }
    if (id > UINT32_MAX || strchr(clock->name, '/') || !wly_edge_scale_init(&domain.scale, clock)) {
        return wly_yaml_fail(node, error,
                             "a domain needs a 32-bit id, a name without \"/\", and a period and a "
                             "phase with a common 64-bit denominator; correct it");
    }
    if (manifest->domains.count == WLY_CHRONON_MAX_DOMAINS) {
        return wly_yaml_fail(node, error, "more than 512 domains; leave some out of the manifest");
    }
    clock->id = (uint32_t)id;
    clock->name = wly_source_keep_text(source, clock->name);
    *WLY_APPEND(&manifest->domains) = domain;
    return 0;
}

static int read_unit(struct wly_chronon_manifest *manifest, struct wly_source *source,
                     const struct wly_yaml *node, struct whylate_error *error)
{
    uint64_t id = 0;
    uint64_t domain_id = 0;
    struct whylate_stream_info info = {0};
    if (!get_number(node, "unit_id", &id, error) || !get_text(node, "unit", &info.role, error) ||
        !get_number(node, "domain_id", &domain_id, error)) {
        return -1;
    }
    if (wly_map_get(&manifest->unit_by_id, id, 0)) {
        return 0; /* a parallel run lists a unit once more for each of its FIFOs */
    }
    for (uint32_t i = 0; i < manifest->domains.count; i++) {
        info.clock = &manifest->domains.items[i].clock;
        if (info.clock->id == domain_id) {
            *WLY_APPEND(&manifest->units) =
                (struct wly_chronon_unit){i, wly_source_stream(source, id, &info)};
            wly_map_put(&manifest->unit_by_id, id, 0, manifest->units.count);
            return 0;
        }
    }
    return wly_yaml_fail(node, error, "the domain of unit %s is not among \"domains\"; add it",
                         info.role);
}

static int read_root(struct wly_chronon_manifest *manifest, struct wly_source *source,
                     const struct wly_yaml *root, struct whylate_error *error)
{
    uint64_t version = 0;
    const char *run = "";
    if (!get_number(root, "version", &version, error) ||
        wly_yaml_text(wly_yaml_get(root, "run_id"), &run, error) < 0) {
        return -1;
    }
    if (version != 1) {
        return wly_yaml_fail(root, error, "only version 1 is known; use a newer whylate");
    }
    wly_source_set(source, "run_id", "%s", run);
    const struct wly_yaml *domains = require(root, "domains", error);
    const struct wly_yaml *streams = domains ? require(root, "streams", error) : NULL;
    int status = streams ? 0 : -1;
    for (size_t i = 0; status == 0 && i < wly_yaml_length(domains); i++) {
        status = read_domain(manifest, source, wly_yaml_at(domains, i), error);
    }
    for (size_t i = 0; status == 0 && i < wly_yaml_length(streams); i++) {
        status = read_unit(manifest, source, wly_yaml_at(streams, i), error);
    }
    return status;
}

int wly_chronon_manifest_read(struct wly_chronon_manifest *manifest, struct wly_source *source,
                              struct whylate_error *error)
{
    struct wly_yaml *root = load(source, WLY_CHRONON_MANIFEST, error);
    int status = root ? read_root(manifest, source, root, error) : -1;
    wly_yaml_free(root);
    return status;
}

void wly_chronon_manifest_free(struct wly_chronon_manifest *manifest)
{
    free(manifest->domains.items);
    free(manifest->units.items);
    wly_map_free(&manifest->unit_by_id);
}

bool wly_chronon_read_stats(struct wly_source *source, uint64_t *kept, uint64_t *dropped)
{
    struct whylate_error ignored;
    struct wly_yaml *root = load(source, "clock-stats.json", &ignored);
    bool found = root && get_number(root, "events", kept, &ignored) &&
                 get_number(root, "dropped_events", dropped, &ignored);
    wly_yaml_free(root);
    return found;
}
