#include "present/draw/dots.h"

#include "present/draw/spans.h"

static const struct whylate_kind_summary *kind_of(const struct whylate_summary *summary,
                                                  const struct wly_dot *dot)
{
    for (size_t i = 0; i < summary->kind_count; i++) {
        if (summary->kinds[i].kind == dot->kind) {
            return &summary->kinds[i];
        }
    }
    return NULL;
}

bool wly_dot_is_late(const struct whylate_summary *summary, const struct wly_dot *dot)
{
    const struct whylate_kind_summary *kind = kind_of(summary, dot);
    return kind && dot->span > wly_span_from(summary, kind->late_ns, kind->late_ps);
}

static double excess_of(const struct whylate_summary *summary, const struct wly_dot *dot)
{
    const struct whylate_kind_summary *kind = kind_of(summary, dot);
    return (double)dot->span -
           (kind ? (double)wly_span_from(summary, kind->typical_ns, kind->typical_ps) : 0);
}

static bool is_worse(const struct whylate_summary *summary, const struct wly_dot *a,
                     const struct wly_dot *b)
{
    if (a->kind == b->kind) {
        return a->span > b->span;
    }
    int order = WLY_COMPARE(wly_dot_is_late(summary, a), wly_dot_is_late(summary, b));
    return order ? order > 0 : excess_of(summary, a) > excess_of(summary, b);
}

static int earliest_first(const void *left, const void *right)
{
    const struct wly_dot *a = left;
    const struct wly_dot *b = right;
    int order = WLY_COMPARE(a->start_ns, b->start_ns);
    return order ? order : WLY_COMPARE(a->id, b->id);
}

/* Whether `dot` is in the same stretch as `other`. If so, that becomes the worse of the two. */
static bool is_absorbed(const struct wly_dots *dots, const struct whylate_summary *summary,
                        const struct wly_dot *dot, struct wly_dot *other)
{
    if (dot->start_ns >> dots->shift != other->start_ns >> dots->shift) {
        return false;
    }
    *other = is_worse(summary, dot, other) ? *dot : *other;
    return true;
}

static void thin(struct wly_dots *dots, const struct whylate_summary *summary)
{
    struct wly_dot *all = dots->all.items;
    size_t kept = 1;
    for (size_t i = 1; i < dots->all.count; i++) {
        if (!is_absorbed(dots, summary, &all[i], &all[kept - 1])) {
            all[kept++] = all[i];
        }
    }
    dots->all.count = kept;
}

void wly_dots_finish(struct wly_dots *dots, const struct whylate_summary *summary)
{
    if (!dots->all.count) {
        return;
    }
    qsort(dots->all.items, dots->all.count, sizeof *dots->all.items, earliest_first);
    dots->is_thinned |= dots->all.count > WLY_MAX_DOTS;
    for (bool is_first = true; dots->is_thinned && (is_first || dots->all.count > WLY_MAX_DOTS);
         is_first = false) {
        dots->shift += !is_first;
        thin(dots, summary);
    }
}

void wly_dots_add(struct wly_dots *dots, const struct whylate_summary *summary, struct wly_dot dot)
{
    if (dots->is_thinned &&
        is_absorbed(dots, summary, &dot, &dots->all.items[dots->all.count - 1])) {
        return;
    }
    *WLY_APPEND(&dots->all) = dot;
    if (dots->all.count / 2 > WLY_MAX_DOTS) {
        wly_dots_finish(dots, summary);
    }
}
