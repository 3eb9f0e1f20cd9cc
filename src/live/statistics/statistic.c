#include "live/statistics/statistic.h"

struct wly_statistic *wly_statistics_add(struct wly_statistics *statistics, const char *name,
                                         enum wly_measure measure)
{
    struct wly_statistic *statistic = wly_allocate(1, sizeof *statistic);
    statistic->name = wly_copy_text(name);
    statistic->measure = measure;
    *WLY_APPEND(&statistics->all) = statistic;
    return statistic;
}

static bool is_same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

int wly_check_same_keys(const struct wly_statistic *a, const struct wly_statistic *b,
                        const struct wly_yaml *node, struct whylate_error *error)
{
    if (!a->by || !b->by || (is_same_text(a->by, b->by) && is_same_text(a->then_by, b->then_by))) {
        return 0;
    }
    return wly_yaml_fail(node, error, "one side is by %s%s%s and the other by %s%s%s; use one key",
                         a->by, a->then_by ? ", " : "", a->then_by ? a->then_by : "", b->by,
                         b->then_by ? ", " : "", b->then_by ? b->then_by : "");
}

const struct wly_tally *wly_statistic_tally(const struct wly_statistic *statistic, const char *key)
{
    static const struct wly_tally empty;
    if (!key || !statistic->by) {
        return &statistic->total;
    }
    uint32_t cell = wly_names_find(&statistic->keys, key);
    return cell == WLY_NO_NAME ? &empty : &statistic->cells.items[cell].tally;
}

size_t wly_statistic_cell(struct wly_statistic *statistic, const char *key,
                          const struct wly_key_rank ranks[2])
{
    uint32_t found = wly_names_find(&statistic->keys, key);
    if (found != WLY_NO_NAME) {
        return found;
    }
    size_t limit =
        statistic->measure == WLY_DISTRIBUTION ? WLY_MAX_DISTRIBUTION_KEYS : WLY_MAX_KEYS;
    if (statistic->cells.count >= limit) {
        statistic->has_other_keys = true;
        key = statistic->then_by ? WLY_OTHER_KEYS "\x1F" WLY_OTHER_KEYS : WLY_OTHER_KEYS;
        ranks = NULL;
    }
    found = wly_names_add(&statistic->keys, key);
    if (found == statistic->cells.count) {
        *WLY_APPEND(&statistic->cells) =
            ranks ? (struct wly_cell){.ranks = {ranks[0], ranks[1]}} : (struct wly_cell){0};
    }
    return found;
}

static void clear(struct wly_statistic *statistic)
{
    wly_tally_clear(&statistic->total);
    for (size_t i = 0; i < statistic->cells.count; i++) {
        wly_tally_clear(&statistic->cells.items[i].tally);
    }
    statistic->cells.count = 0;
    wly_names_free(&statistic->keys);
    wly_map_free(&statistic->cell_of_word);
}

static void keep_level(struct wly_tally *tally, long double now_ns)
{
    *tally = (struct wly_tally){.level = tally->level, .level_since_ns = now_ns};
}

void wly_statistics_reset(struct wly_statistics *statistics, long double now_ns)
{
    for (size_t i = 0; i < statistics->all.count; i++) {
        struct wly_statistic *statistic = statistics->all.items[i];
        if (statistic->measure != WLY_AVERAGE) {
            clear(statistic);
            continue;
        }
        keep_level(&statistic->total, now_ns);
        for (size_t j = 0; j < statistic->cells.count; j++) {
            keep_level(&statistic->cells.items[j].tally, now_ns);
        }
    }
}

void wly_statistics_free(struct wly_statistics *statistics)
{
    for (size_t i = 0; i < statistics->all.count; i++) {
        struct wly_statistic *statistic = statistics->all.items[i];
        clear(statistic);
        for (size_t j = 0; j < statistic->terms.count; j++) {
            free(statistic->terms.items[j].choice);
        }
        free(statistic->terms.items);
        free(statistic->up);
        free(statistic->down);
        wly_selection_free(statistic->selection);
        free(statistic->cells.items);
        free(statistic->name);
        free(statistic->description);
        free(statistic->unit);
        free(statistic);
    }
    free(statistics->all.items);
    free(statistics->dump_on);
    free(statistics->reset_on);
    wly_yaml_free(statistics->file);
}
