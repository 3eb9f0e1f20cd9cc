#include "analysis/roots.h"

static int compare_texts(const char *a, const char *b)
{
    return a == b ? 0 : strcmp(a ? a : "", b ? b : "");
}

int wly_compare_places(const struct whylate_step *a, const struct whylate_step *b)
{
    int order = compare_texts(a->role, b->role);
    order = order ? order : compare_texts(a->function, b->function);
    order = order ? order : compare_texts(a->call, b->call);
    return order ? order : compare_texts(a->activity, b->activity);
}

static int compare_sorts(const struct whylate_root *a, const struct whylate_root *b)
{
    int order = wly_compare_places(a->step, b->step);
    return order ? order : WLY_COMPARE(a->step->cause, b->step->cause);
}

static int compare_stacks(const struct whylate_root *a, const struct whylate_root *b)
{
    int order = compare_sorts(a, b);
    return order ? order : compare_texts(a->step->stack, b->step->stack);
}

static int by_lateness(const void *left, const void *right)
{
    const struct whylate_root *a = left;
    const struct whylate_root *b = right;
    int order = WLY_COMPARE(b->lateness_ns, a->lateness_ns);
    order = order ? order : compare_stacks(a, b);
    return order ? order : WLY_COMPARE(a->example_id, b->example_id);
}

static int by_stack_and_lateness(const void *left, const void *right)
{
    int order = compare_stacks(left, right);
    return order ? order : by_lateness(left, right);
}

/* Sums neighbours that are alike. The one that caused the most lateness stands for them. */
static size_t sum_alike(struct whylate_root *roots, size_t count,
                        int (*compare)(const struct whylate_root *, const struct whylate_root *))
{
    size_t kept = 0;
    uint64_t most_ns = 0;
    for (size_t i = 0; i < count; i++) {
        struct whylate_root root = roots[i];
        if (!kept || compare(&roots[kept - 1], &root) != 0) {
            roots[kept++] = root;
            most_ns = root.lateness_ns;
            continue;
        }
        struct whylate_root *sum = &roots[kept - 1];
        if (root.lateness_ns > most_ns) {
            most_ns = root.lateness_ns;
            sum->step = root.step;
            sum->example_id = root.example_id;
        }
        sum->lateness_ns += root.lateness_ns;
        sum->late_count += root.late_count;
        sum->episodes += root.episodes;
    }
    return kept;
}

void wly_roots_rank(struct wly_roots *roots, const struct wly_incidents *incidents,
                    const struct whylate_reader *reader)
{
    for (size_t i = 0; i < incidents->episodes.count; i++) {
        const struct wly_episode *episode = &incidents->episodes.items[i];
        const struct whylate_step *step = wly_episode_root(episode);
        if (!step) {
            struct whylate_step unseen = {
                .role = whylate_reader_stream(reader, episode->origin.stream)->role,
                .cause = episode->origin.cause};
            step = wly_step_store_copy(&roots->store, &unseen, sizeof unseen);
        }
        *WLY_APPEND(&roots->by_stack) =
            (struct whylate_root){step, episode->lateness_ns, episode->late_count, 1,
                                  episode->worst ? episode->worst->id : episode->origin.id};
    }
    struct whylate_root *all = roots->by_stack.items;
    if (!all) {
        return;
    }
    qsort(all, roots->by_stack.count, sizeof *all, by_stack_and_lateness);
    roots->by_stack.count = sum_alike(all, roots->by_stack.count, compare_stacks);
    roots->ranked.items = wly_copy(all, roots->by_stack.count * sizeof *all);
    roots->ranked.count = sum_alike(roots->ranked.items, roots->by_stack.count, compare_sorts);
    qsort(roots->ranked.items, roots->ranked.count, sizeof *all, by_lateness);
}

void wly_roots_free(struct wly_roots *roots)
{
    wly_step_store_free(&roots->store);
    free(roots->ranked.items);
    free(roots->by_stack.items);
}
