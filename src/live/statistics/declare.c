/* From the YAML file to statistics. */
#include <math.h>

#include "base/bytes.h"
#include "live/statistics/formula.h"

/* A list of patterns is the same as the patterns between commas. The caller frees `*patterns`,
 * which stays as it is if the key is absent. */
static int read_patterns(const struct wly_yaml *node, char **patterns, struct whylate_error *error)
{
    if (node && wly_yaml_length(node) == 0) {
        return wly_yaml_fail(node, error, "%s is empty; give a pattern, or remove it", node->key);
    }
    if (!node) {
        return 0;
    }
    struct wly_bytes joined = {0};
    int status = 0;
    for (size_t i = 0; status == 0 && i < wly_yaml_length(node); i++) {
        const char *text = "";
        status = wly_yaml_text(wly_yaml_at(node, i), &text, error);
        wly_bytes_add_text(&joined, i ? "," : "");
        wly_bytes_add_text(&joined, text);
    }
    wly_bytes_add_byte(&joined, '\0');
    *patterns = joined.items;
    return status;
}

static int read_selection(struct wly_statistic *statistic, struct whylate_error *error)
{
    const struct wly_yaml *node = statistic->declaration;
    const struct wly_yaml *where_node = wly_yaml_get(node, "where");
    if (!statistic->up && wly_yaml_length(wly_yaml_get(node, "event")) == 0) {
        return wly_yaml_fail(node, error,
                             "%s says nothing to count; give it event, up, rate, ratio or formula",
                             statistic->name);
    }
    char *events = statistic->up ? wly_format_text("%s,%s", statistic->up, statistic->down) : NULL;
    char *streams = NULL;
    const char *where = NULL;
    if (read_patterns(wly_yaml_get(node, "event"), &events, error) == 0 &&
        read_patterns(wly_yaml_get(node, "stream"), &streams, error) == 0 &&
        wly_yaml_text(where_node, &where, error) == 0) {
        struct whylate_error why;
        statistic->selection = wly_selection_new(events, streams, where, &why);
        if (!statistic->selection) {
            wly_yaml_fail(where_node, error, "%s", why.message);
        }
    }
    free(events);
    free(streams);
    return statistic->selection ? 0 : -1;
}

static int read_buckets(const struct wly_yaml *node, struct wly_bucket_plan *plan,
                        struct whylate_error *error)
{
    static const char *const keys[] = {"min", "max", "width", NULL};
    if (!node) {
        *plan = (struct wly_bucket_plan){WLY_DOUBLING_BUCKETS, .count = WLY_DOUBLING_BUCKET_COUNT};
        return 0;
    }
    *plan = (struct wly_bucket_plan){WLY_FIXED_BUCKETS, .max = NAN, .width = 1};
    if (wly_yaml_check_keys(node, keys, error) < 0 ||
        wly_yaml_f64(wly_yaml_get(node, "min"), &plan->min, error) < 0 ||
        wly_yaml_f64(wly_yaml_get(node, "max"), &plan->max, error) < 0 ||
        wly_yaml_f64(wly_yaml_get(node, "width"), &plan->width, error) < 0) {
        return -1;
    }
    double count = floor((plan->max - plan->min) / plan->width + 1e-9) + 1;
    if (!(plan->width > 0 && plan->max >= plan->min && count <= WLY_MAX_BUCKETS)) {
        return wly_yaml_fail(node, error,
                             "buckets need a max above their min, and a width that makes at most "
                             "1,024 of them");
    }
    plan->count = (size_t)count;
    return 0;
}

static int read_keys(struct wly_statistic *statistic, struct whylate_error *error)
{
    const struct wly_yaml *by = wly_yaml_get(statistic->declaration, "by");
    if (!by || by->kind != WLY_YAML_LIST) {
        return wly_yaml_text(by, &statistic->by, error);
    }
    if (by->count == 0 || by->count > 2) {
        return wly_yaml_fail(by, error,
                             "a vector has one key or two, as in \"by: [stream, kind]\"");
    }
    return wly_yaml_text(by->items[0], &statistic->by, error) < 0
               ? -1
               : wly_yaml_text(by->count > 1 ? by->items[1] : NULL, &statistic->then_by, error);
}

static int read_steps(struct wly_statistic *statistic, struct whylate_error *error)
{
    const struct wly_yaml *node = statistic->declaration;
    if (read_patterns(wly_yaml_get(node, "up"), &statistic->up, error) < 0 ||
        read_patterns(wly_yaml_get(node, "down"), &statistic->down, error) < 0) {
        return -1;
    }
    if (!statistic->up != !statistic->down || (statistic->up && wly_yaml_get(node, "event"))) {
        return wly_yaml_fail(node, error, "up and down go together, in the place of event");
    }
    return 0;
}

static int read_counted(struct wly_statistic *statistic, struct whylate_error *error)
{
    const struct wly_yaml *node = statistic->declaration;
    const struct wly_yaml *sum = wly_yaml_get(node, "sum");
    const struct wly_yaml *distribution = wly_yaml_get(node, "distribution");
    const struct wly_yaml *average = wly_yaml_get(node, "average");
    const struct wly_yaml *buckets = wly_yaml_get(node, "buckets");
    if (sum && distribution) {
        return wly_yaml_fail(sum, error, "%s is both a sum and a distribution; make two statistics",
                             statistic->name);
    }
    if ((sum || distribution) + !!average + !!wly_yaml_get(node, "up") > 1) {
        return wly_yaml_fail(node, error,
                             "%s is an average and something else; make two statistics",
                             statistic->name);
    }
    if (buckets && !distribution) {
        return wly_yaml_fail(buckets, error, "buckets are for a distribution; add one");
    }
    if (read_steps(statistic, error) < 0 || read_selection(statistic, error) < 0 ||
        wly_yaml_text(sum       ? sum
                      : average ? average
                                : distribution,
                      &statistic->field, error) < 0 ||
        read_keys(statistic, error) < 0) {
        return -1;
    }
    if (distribution) {
        statistic->measure = WLY_DISTRIBUTION;
        return read_buckets(buckets, &statistic->buckets, error);
    }
    statistic->measure = sum ? WLY_SUM : average || statistic->up ? WLY_AVERAGE : WLY_COUNT;
    return 0;
}

static const struct wly_statistic *find_operand(const struct wly_statistics *statistics,
                                                const struct wly_yaml *node,
                                                struct whylate_error *error)
{
    const char *name = "";
    if (wly_yaml_text(node, &name, error) < 0) {
        return NULL;
    }
    const char *nearest = NULL;
    for (size_t i = 0; i < statistics->all.count; i++) {
        const struct wly_statistic *statistic = statistics->all.items[i];
        const char *candidate = statistic->name;
        if (statistic->measure > WLY_SUM) {
            continue;
        }
        if (strcmp(candidate, name) == 0) {
            return statistic;
        }
        nearest = nearest || strlen(name) > 200 ? nearest : wly_nearest_name(name, &candidate, 1);
    }
    wly_yaml_fail(node, error, "there is no count or sum \"%s\"; %s%s%s", name,
                  nearest ? "did you mean \"" : "declare one in this file", nearest ? nearest : "",
                  nearest ? "\"?" : "");
    return NULL;
}

static int find_operands(const struct wly_statistics *statistics, struct wly_statistic *statistic,
                         struct whylate_error *error)
{
    bool is_ratio = statistic->measure == WLY_RATIO;
    const struct wly_yaml *node = wly_yaml_get(statistic->declaration, is_ratio ? "ratio" : "rate");
    if (wly_yaml_length(node) != 1U + is_ratio) {
        return wly_yaml_fail(node, error, "write it like \"%s\"",
                             is_ratio ? "ratio: [misses, accesses]" : "rate: misses");
    }
    statistic->numerator = find_operand(statistics, wly_yaml_at(node, 0), error);
    if (!statistic->numerator) {
        return -1;
    }
    statistic->by = statistic->numerator->by;
    statistic->then_by = statistic->numerator->then_by;
    if (!is_ratio) {
        return 0;
    }
    statistic->denominator = find_operand(statistics, wly_yaml_at(node, 1), error);
    if (!statistic->denominator) {
        return -1;
    }
    return wly_check_same_keys(statistic, statistic->denominator, node, error);
}

static int read_statistic(struct wly_statistics *statistics, const struct wly_yaml *node,
                          struct whylate_error *error)
{
    static const char *const keys[] = {
        "event", "stream", "where", "sum",     "distribution", "by", "buckets", "description",
        "unit",  "rate",   "ratio", "formula", "average",      "up", "down",    NULL};
    const char *description = NULL, *unit = NULL;
    if (wly_yaml_check_keys(node, keys, error) < 0 ||
        wly_yaml_text(wly_yaml_get(node, "description"), &description, error) < 0 ||
        wly_yaml_text(wly_yaml_get(node, "unit"), &unit, error) < 0) {
        return -1;
    }
    struct wly_statistic *statistic = wly_statistics_add(statistics, node->key, WLY_COUNT);
    statistic->declaration = node;
    statistic->description = description ? wly_copy_text(description) : NULL;
    statistic->unit = unit ? wly_copy_text(unit) : NULL;
    const bool is_formula = wly_yaml_get(node, "formula");
    if (!wly_yaml_get(node, "rate") && !wly_yaml_get(node, "ratio") && !is_formula) {
        return read_counted(statistic, error);
    }
    if (node->count > 1U + (description != NULL) + (unit != NULL)) {
        return wly_yaml_fail(
            node, error,
            "a formula, a rate or a ratio takes only a description and a unit; put the "
            "other keys in the statistics that it names");
    }
    statistic->measure = is_formula                   ? WLY_FORMULA
                         : wly_yaml_get(node, "rate") ? WLY_RATE
                                                      : WLY_RATIO;
    return 0;
}

int wly_statistics_declare(struct wly_statistics *statistics, struct whylate_error *error)
{
    static const char *const keys[] = {"statistics", "period",   "reset",
                                       "dump_on",    "reset_on", NULL};
    const struct wly_yaml *root = statistics->file;
    if (root->kind == WLY_YAML_NULL) {
        return wly_yaml_fail(root, error, "the file is empty; declare statistics, or give no file");
    }
    if (wly_yaml_check_keys(root, keys, error) < 0 ||
        wly_yaml_duration(wly_yaml_get(root, "period"), &statistics->period_ns, error) < 0 ||
        wly_yaml_bool(wly_yaml_get(root, "reset"), &statistics->reset, error) < 0 ||
        read_patterns(wly_yaml_get(root, "dump_on"), &statistics->dump_on, error) < 0 ||
        read_patterns(wly_yaml_get(root, "reset_on"), &statistics->reset_on, error) < 0) {
        return -1;
    }
    const struct wly_yaml *list = wly_yaml_get(root, "statistics");
    if (!list) {
        return 0;
    }
    if (list->kind != WLY_YAML_MAP || list->count > WLY_MAX_STATISTICS) {
        return wly_yaml_fail(list, error,
                             "indent up to 4,096 statistics under this line, each like "
                             "\"misses: {event: l1.miss}\"");
    }
    for (size_t i = 0; i < list->count; i++) {
        if (read_statistic(statistics, list->items[i], error) < 0) {
            return -1;
        }
    }
    for (size_t i = 0; i < statistics->all.count; i++) {
        struct wly_statistic *statistic = statistics->all.items[i];
        if (!statistic->selection && statistic->measure != WLY_FORMULA &&
            find_operands(statistics, statistic, error) < 0) {
            return -1;
        }
    }
    for (size_t i = 0; i < statistics->all.count; i++) {
        struct wly_statistic *statistic = statistics->all.items[i];
        if (statistic->measure == WLY_FORMULA &&
            wly_formula_read(statistics, statistic, error) < 0) {
            return -1;
        }
    }
    return 0;
}
