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

/* One root's part of one episode. */
struct part {
    struct whylate_root root;
    size_t episode, group;
};

struct parts {
    WLY_ARRAY(struct part) all;
};

typedef int root_order(const struct whylate_root *a, const struct whylate_root *b);

static int compare_parts(const struct part *a, const struct part *b, root_order *compare)
{
    int order = compare(&a->root, &b->root);
    order = order ? order : WLY_COMPARE(a->episode, b->episode);
    return order ? order : by_lateness(&a->root, &b->root);
}

static int by_stack_and_episode(const void *left, const void *right)
{
    return compare_parts(left, right, compare_stacks);
}

static int by_sort_and_episode(const void *left, const void *right)
{
    return compare_parts(left, right, compare_sorts);
}

/* Sums neighbours that are alike. The one that caused the most lateness stands for them. */
static void sum_alike(const struct parts *parts, root_order *compare, struct wly_root_list *sums)
{
    const struct whylate_root *most = NULL;
    for (const struct part *part = parts->all.items; part < parts->all.items + parts->all.count;
         part++) {
        if (!most || compare(most, &part->root) != 0) {
            *WLY_APPEND(sums) = *(most = &part->root);
            continue;
        }
        struct whylate_root *sum = &sums->items[sums->count - 1];
        if (by_lateness(&part->root, most) < 0) {
            most = &part->root;
            sum->step = most->step;
            sum->example_id = most->example_id;
        }
        sum->lateness_ns += part->root.lateness_ns;
        sum->late_count += part->episode != part[-1].episode ? part->root.late_count : 0;
        sum->episodes += part->group != part[-1].group ? part->root.episodes : 0;
    }
}

/* In hardware one stall backs up through several hops, so all of those have the chain's root. */
static void add_parts(struct parts *parts, const struct wly_episode *episode, struct part part)
{
    const struct whylate_root whole = part.root;
    const struct wly_blames *blames = episode->rest ? &episode->rest->blames : NULL;
    if (!blames || !blames->all.count || whole.step->clock) {
        *WLY_APPEND(&parts->all) = part;
        return;
    }
    uint64_t left_ns = whole.lateness_ns;
    for (size_t i = blames->all.count; i-- > 0;) {
        const struct wly_blame *blame = &blames->all.items[i];
        double ns = blame->share * (double)whole.lateness_ns;
        part.root.lateness_ns = i && ns < (double)left_ns ? (uint64_t)ns : left_ns;
        left_ns -= part.root.lateness_ns;
        part.root.step = blame->root ? blame->root : whole.step;
        /* The chain's step also knows its message, and the tasks that preempted. */
        part.root.step = compare_stacks(&part.root, &whole) == 0 ? whole.step : part.root.step;
        *WLY_APPEND(&parts->all) = part;
    }
}

void wly_roots_rank(struct wly_roots *roots, const struct wly_incidents *incidents,
                    const struct whylate_reader *reader)
{
    struct parts parts = {0};
    for (size_t i = 0, group = 0; i < incidents->episodes.count; i++) {
        const struct wly_episode *episode = &incidents->episodes.items[i];
        const struct whylate_step *step = wly_episode_root(episode);
        if (!step) {
            struct whylate_step unseen = {
                .role = whylate_reader_stream(reader, episode->origin.stream)->role,
                .cause = episode->origin.cause};
            step = wly_step_store_copy(&roots->store, &unseen, sizeof unseen);
        }
        group += !episode->joins_previous;
        struct whylate_root whole = {step, episode->lateness_ns, episode->late_count,
                                     1 + episode->folded,
                                     episode->worst ? episode->worst->id : episode->origin.id};
        add_parts(&parts, episode, (struct part){whole, i, group});
    }
    if (parts.all.count) {
        qsort(parts.all.items, parts.all.count, sizeof *parts.all.items, by_stack_and_episode);
        sum_alike(&parts, compare_stacks, &roots->by_stack);
        qsort(parts.all.items, parts.all.count, sizeof *parts.all.items, by_sort_and_episode);
        sum_alike(&parts, compare_sorts, &roots->ranked);
        qsort(roots->ranked.items, roots->ranked.count, sizeof *roots->ranked.items, by_lateness);
    }
    free(parts.all.items);
}

void wly_roots_free(struct wly_roots *roots)
{
    wly_step_store_free(&roots->store);
    free(roots->ranked.items);
    free(roots->by_stack.items);
}
