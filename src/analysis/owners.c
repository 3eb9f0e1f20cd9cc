#include "analysis/owners.h"

#include "analysis/driver.h"

/* Of the messages that share a branch, the first stands for all. */
struct owner {
    bool is_found;
    uint64_t id, start_ns;
};

struct search {
    struct wly_map first_by_stamp; /* by time and id: a place among the steps, plus 1 */
    WLY_ARRAY(struct wly_slice) slices;
    struct owner **owners; /* by slice and place */
};

struct slice_search {
    const struct search *search;
    struct owner *owners;
};

static void claim(const struct slice_search *own, const struct wly_node *node,
                  const struct whylate_journey *journey)
{
    for (size_t i = 0; i < node->steps.count; i++) {
        const struct whylate_record *record = &node->steps.items[i].record;
        uint64_t place = wly_map_get(&own->search->first_by_stamp, record->time_ns, record->id);
        struct owner *owner = place ? &own->owners[place - 1] : NULL;
        if (owner && (!owner->is_found || journey->start_ns < owner->start_ns)) {
            *owner = (struct owner){true, journey->id, journey->start_ns};
        }
    }
}

static void take_path(void *context, struct wly_path *path)
{
    claim(context, path->root, &path->journey);
    for (size_t i = 0; i < path->branches.count; i++) {
        claim(context, path->branches.items[i], &path->journey);
    }
}

static int search_slice(struct wly_work *work, size_t number, unsigned worker,
                        struct whylate_error *error)
{
    const struct search *search = work->context;
    struct wly_slice slice = search->slices.items[number];
    struct slice_search own = {search, search->owners[number]};
    struct wly_yield yield;
    wly_yield_init(&yield, work->engine);
    struct wly_scan scan;
    wly_scan_begin(&scan, work->engine, &yield, WLY_TRACKS_SLICE, slice.own);
    scan.counts_cycles = scan.builder.with_causes = false;
    scan.tracker.hand_on = take_path;
    scan.tracker.context = &own;
    int status = wly_work_scan(work, worker, &scan, slice.read, error);
    wly_scan_free(&scan);
    wly_yield_free(&yield);
    return status;
}

static bool reaches_any(struct wly_slice slice, const struct wly_stamped_steps *steps)
{
    for (size_t i = 0; i < steps->all.count; i++) {
        if (wly_window_has(slice.read, steps->all.items[i].time_ns)) {
            return true;
        }
    }
    return false;
}

static void name_owner(const struct search *search, const struct wly_stamped_step *stamped)
{
    struct whylate_step *step = stamped->step;
    size_t place = wly_map_get(&search->first_by_stamp, stamped->time_ns, step->id) - 1;
    step->has_id = false;
    for (size_t i = 0; i < search->slices.count && !step->has_id; i++) {
        step->has_id = search->owners[i][place].is_found;
        step->id = search->owners[i][place].id;
    }
}

void wly_find_owners(struct wly_engine *engine, const struct wly_stamped_steps *steps)
{
    if (!steps->all.count || !engine->vocabulary.has_links) {
        return;
    }
    struct search search = {0};
    for (size_t i = steps->all.count; i-- > 0;) {
        const struct wly_stamped_step *stamped = &steps->all.items[i];
        wly_map_put(&search.first_by_stamp, stamped->time_ns, stamped->step->id, i + 1);
    }
    for (size_t i = 0; i < engine->plan.slices.count; i++) {
        if (reaches_any(engine->plan.slices.items[i], steps)) {
            *WLY_APPEND(&search.slices) = engine->plan.slices.items[i];
        }
    }
    search.owners = wly_allocate(search.slices.count, sizeof(struct owner *));
    for (size_t i = 0; i < search.slices.count; i++) {
        search.owners[i] = wly_allocate(steps->all.count, sizeof(struct owner));
    }
    /* A failure to read leaves steps without a message, and has been reported by the scan. */
    struct wly_work work = {.engine = engine,
                            .drive = &(struct wly_drive){0},
                            .context = &search,
                            .run = search_slice,
                            .job_count = search.slices.count};
    if (work.job_count) {
        wly_work_in_parallel(&work, NULL);
    }
    for (size_t i = 0; i < steps->all.count; i++) {
        name_owner(&search, &steps->all.items[i]);
    }
    for (size_t i = 0; i < search.slices.count; i++) {
        free(search.owners[i]);
    }
    free(search.owners);
    free(search.slices.items);
    wly_map_free(&search.first_by_stamp);
}
