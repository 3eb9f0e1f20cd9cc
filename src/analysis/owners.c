#include "analysis/owners.h"

#include "analysis/driver.h"

/* Of the messages that share a branch, the first stands for all. */
struct owner {
    bool is_found;
    uint64_t id, start_ns;
};

struct search {
    const struct wly_stamped_steps *steps; /* by id and time */
    struct wly_map ids;
    uint64_t longest_ns; /* of the steps' times */
    WLY_ARRAY(struct wly_slice) slices;
    struct owner **owners; /* by slice and place */
};

struct slice_search {
    const struct search *search;
    struct owner *owners;
};

/* The first of the steps that is of that id and not over by that time, or of a higher id. */
static size_t first_place(const struct wly_stamped_steps *steps, uint64_t id, uint64_t time_ns)
{
    size_t low = 0;
    for (size_t high = steps->all.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct wly_stamped_step *stamped = &steps->all.items[middle];
        if (*stamped->id < id || (*stamped->id == id && stamped->until_ns < time_ns)) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static void claim(const struct slice_search *own, const struct wly_node *node,
                  const struct whylate_journey *journey)
{
    const struct wly_stamped_steps *steps = own->search->steps;
    bool is_sought = wly_map_get(&own->search->ids, node->id, 0);
    for (size_t i = 0; is_sought && i < node->steps.count; i++) {
        const struct whylate_record *record = &node->steps.items[i].record;
        for (size_t place = first_place(steps, node->id, record->time_ns);
             place < steps->all.count && *steps->all.items[place].id == node->id; place++) {
            struct owner *owner = &own->owners[place];
            if (steps->all.items[place].since_ns <= record->time_ns &&
                (!owner->is_found || journey->start_ns < owner->start_ns)) {
                *owner = (struct owner){true, journey->id, journey->start_ns};
            } else if (steps->all.items[place].until_ns >
                       record->time_ns + own->search->longest_ns) {
                break;
            }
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
        if (steps->all.items[i].until_ns >= slice.read.since_ns &&
            steps->all.items[i].since_ns < slice.read.until_ns) {
            return true;
        }
    }
    return false;
}

static void name_owner(const struct search *search, size_t place)
{
    const struct wly_stamped_step *stamped = &search->steps->all.items[place];
    for (size_t i = 0; i < search->slices.count; i++) {
        if (search->owners[i][place].is_found) {
            *stamped->id = search->owners[i][place].id;
            return;
        }
    }
    if (stamped->has_id) {
        *stamped->has_id = false;
    }
}

static int by_id_and_time(const void *left, const void *right)
{
    const struct wly_stamped_step *a = left;
    const struct wly_stamped_step *b = right;
    int order = WLY_COMPARE(*a->id, *b->id);
    return order ? order : WLY_COMPARE(a->until_ns, b->until_ns);
}

void wly_find_owners(struct wly_engine *engine, struct wly_stamped_steps *steps)
{
    if (!steps->all.count || !engine->vocabulary.has_links) {
        return;
    }
    qsort(steps->all.items, steps->all.count, sizeof *steps->all.items, by_id_and_time);
    struct search search = {.steps = steps};
    for (size_t i = 0; i < steps->all.count; i++) {
        const struct wly_stamped_step *stamped = &steps->all.items[i];
        wly_map_put(&search.ids, *stamped->id, 0, true);
        search.longest_ns = WLY_MAX(search.longest_ns, stamped->until_ns - stamped->since_ns);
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
        name_owner(&search, i);
    }
    for (size_t i = 0; i < search.slices.count; i++) {
        free(search.owners[i]);
    }
    free(search.owners);
    free(search.slices.items);
    wly_map_free(&search.ids);
}
