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

size_t wly_statistic_cell(struct wly_statistic *statistic, const char *key, const __int128 *number)
{
    uint32_t found = wly_names_find(&statistic->keys, key);
    if (found != WLY_NO_NAME) {
        return found;
    }
    size_t limit =
        statistic->measure == WLY_DISTRIBUTION ? WLY_MAX_DISTRIBUTION_KEYS : WLY_MAX_KEYS;
    if (statistic->cells.count >= limit) {
        statistic->has_other_keys = true;
        key = WLY_OTHER_KEYS;
        number = NULL;
    }
    found = wly_names_add(&statistic->keys, key);
    if (found == statistic->cells.count) {
        *WLY_APPEND(&statistic->cells) =
            (struct wly_cell){.is_number = number != NULL, .number = number ? *number : 0};
    }
    return found;
}

void wly_statistics_reset(struct wly_statistics *statistics)
{
    for (size_t i = 0; i < statistics->all.count; i++) {
        struct wly_statistic *statistic = statistics->all.items[i];
        wly_tally_clear(&statistic->total);
        for (size_t j = 0; j < statistic->cells.count; j++) {
            wly_tally_clear(&statistic->cells.items[j].tally);
        }
        statistic->cells.count = 0;
        wly_names_free(&statistic->keys);
        wly_map_free(&statistic->cell_of_word);
    }
}

void wly_statistics_free(struct wly_statistics *statistics)
{
    wly_statistics_reset(statistics);
    for (size_t i = 0; i < statistics->all.count; i++) {
        struct wly_statistic *statistic = statistics->all.items[i];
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
