#include <math.h>

#include "analysis/comparison.h"
#include "analysis/roots.h"

/* A root that caused less than this is any host's jitter. */
#define LEAST_MOVED_NS 5000000.0

static double lateness_of(const struct whylate_summary *summary)
{
    double sum_ns = 0;
    for (size_t i = 0; i < summary->root_count; i++) {
        sum_ns += (double)summary->roots[i].lateness_ns;
    }
    return sum_ns;
}

static const char *cause_of(const struct wly_root_difference *root)
{
    return whylate_cause_name(root->explainer, root->step->cause);
}

static int by_root(const void *left, const void *right)
{
    const struct wly_root_difference *a = left;
    const struct wly_root_difference *b = right;
    int order = wly_compare_places(a->step, b->step);
    return order ? order : strcmp(cause_of(a), cause_of(b));
}

static int largest_change_first(const void *left, const void *right)
{
    const struct wly_root_difference *a = left;
    const struct wly_root_difference *b = right;
    int order = WLY_COMPARE(fabs((double)b->after_ns - (double)b->before_ns),
                            fabs((double)a->after_ns - (double)a->before_ns));
    return order ? order : by_root(left, right);
}

/* Each run has its own limit for lateness. If totals vary by 80 ms, a stall of 60 ms makes no
 * message late, and yet it has not gone. */
static bool could_hide(const struct whylate_summary *summary, const struct whylate_summary *other,
                       const struct whylate_step *step)
{
    uint64_t margin_ns = summary->late_ns - WLY_MIN(summary->late_ns, summary->total.p50_ns);
    return summary->late_ns > 2 * other->late_ns && step->ns <= margin_ns;
}

struct wly_root_differences wly_compare_roots(const struct wly_compared_run *before,
                                              const struct wly_compared_run *after)
{
    struct wly_root_differences roots = {0};
    for (size_t i = 0; i < after->summary->root_count; i++) {
        const struct whylate_root *root = &after->summary->roots[i];
        *WLY_APPEND(&roots.all) =
            (struct wly_root_difference){root->step, after->explainer, 0, root->lateness_ns, 0};
    }
    size_t later_count = roots.all.count;
    if (later_count) {
        qsort(roots.all.items, later_count, sizeof *roots.all.items, by_root);
    }
    for (size_t i = 0; i < before->summary->root_count; i++) {
        const struct whylate_root *root = &before->summary->roots[i];
        struct wly_root_difference earlier = {root->step, before->explainer, root->lateness_ns, 0,
                                              0};
        struct wly_root_difference *later =
            later_count ? bsearch(&earlier, roots.all.items, later_count, sizeof earlier, by_root)
                        : NULL;
        if (later) {
            later->before_ns = earlier.before_ns;
        } else {
            *WLY_APPEND(&roots.all) = earlier;
        }
    }
    double scale = (double)after->summary->complete / (double)before->summary->complete;
    double least_ns =
        fmax(fmax(lateness_of(before->summary) * scale, lateness_of(after->summary)) / 10,
             LEAST_MOVED_NS);
    for (size_t i = 0; i < roots.all.count; i++) {
        struct wly_root_difference *root = &roots.all.items[i];
        double was_ns = (double)root->before_ns * scale;
        double is_ns = (double)root->after_ns;
        bool may_be_hidden = is_ns < was_ns
                                 ? could_hide(after->summary, before->summary, root->step)
                                 : could_hide(before->summary, after->summary, root->step);
        if (!may_be_hidden && fabs(is_ns - was_ns) >= least_ns &&
            fmax(is_ns, was_ns) >= 2 * fmin(is_ns, was_ns)) {
            root->change = !root->before_ns  ? WLY_ONLY_AFTER
                           : !root->after_ns ? WLY_ONLY_BEFORE
                           : is_ns > was_ns  ? WLY_SLOWER
                                             : WLY_FASTER;
        }
    }
    if (roots.all.count) {
        qsort(roots.all.items, roots.all.count, sizeof *roots.all.items, largest_change_first);
    }
    return roots;
}
