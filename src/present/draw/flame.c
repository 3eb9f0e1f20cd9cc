/* Where late time went: the stacks of the roots, each as wide as the lateness that it caused.
 *
 *     | maintenance                 | sender    |
 *     | main                        | preempted |
 *     | write_snapshot              |
 *     | blocked in fdatasync        |
 */
#include <math.h>

#include "analysis/explainer.h"
#include "present/draw/figures.h"
#include "present/draw/letters.h"

#define FRAME_HEIGHT 19
#define MAX_STACK_FRAMES 24 /* the innermost */
#define MAX_FRAMES (MAX_STACK_FRAMES + 4)
#define LEAST_WIDTH 3 /* a thinner frame could not be pointed at */

struct tower {
    const struct whylate_root *root;
    char *frames[MAX_FRAMES]; /* the thread first, and the cause last */
    size_t count;
};

bool wly_has_flame(const struct whylate_figures *figures)
{
    const struct whylate_summary *summary = figures->analysis.summary;
    for (size_t i = 0; i < summary->root_count; i++) {
        if (summary->roots[i].lateness_ns &&
            summary->roots[i].step->cause != WHYLATE_CAUSE_UNKNOWN) {
            return true;
        }
    }
    return false;
}

static void add_stack(struct tower *tower, const char *stack)
{
    size_t count = 1;
    for (const char *at = stack; (at = strchr(at, ';')); at++) {
        count++;
    }
    if (count > MAX_STACK_FRAMES) {
        tower->frames[tower->count++] = wly_copy_text("…");
    }
    for (; count; count--) {
        size_t bytes = strcspn(stack, ";");
        if (count <= MAX_STACK_FRAMES) {
            tower->frames[tower->count++] = wly_format_text("%.*s", (int)bytes, stack);
        }
        stack += bytes + 1;
    }
}

static struct tower tower_of(const struct whylate_explainer *explainer,
                             const struct whylate_root *root)
{
    const struct whylate_step *step = root->step;
    struct tower tower = {root, {wly_copy_text(step->role ? step->role : "a thread")}, 1};
    if (step->activity) {
        tower.frames[tower.count++] = wly_copy_text(step->activity);
    }
    if (step->stack) {
        add_stack(&tower, step->stack);
    }
    tower.frames[tower.count++] =
        wly_format_text("%s%s%s", whylate_cause_name(explainer, step->cause),
                        step->call ? " in " : "", step->call ? step->call : "");
    return tower;
}

static int by_frames(const void *left, const void *right)
{
    const struct tower *a = left;
    const struct tower *b = right;
    for (size_t i = 0; i < a->count && i < b->count; i++) {
        int order = strcmp(a->frames[i], b->frames[i]);
        if (order) {
            return order;
        }
    }
    return WLY_COMPARE(a->count, b->count);
}

static bool share_frame(const struct tower *a, const struct tower *b, size_t depth)
{
    for (size_t i = 0; i <= depth; i++) {
        if (i >= a->count || i >= b->count || strcmp(a->frames[i], b->frames[i]) != 0) {
            return false;
        }
    }
    return true;
}

static void draw_frame(struct wly_picture *picture, const struct tower *tower, size_t depth,
                       struct wly_box box, double ns, double all_ns)
{
    wly_path(picture, (struct wly_pen){.fill = WLY_INK_WASH, .stroke = WLY_INK_GREY, .width = 0.6});
    wly_add_box(picture, box);
    bool is_cause = depth + 1 == tower->count;
    if (is_cause) {
        wly_bar(picture, (struct wly_box){box.left, box.bottom, box.right, box.bottom + 7},
                wly_cause_paint(tower->root->step->cause));
    }
    struct wly_words time = wly_duration((uint64_t)fmin(ns, 0x1p63));
    double room = box.right - box.left - 8;
    if (room > 24) {
        struct wly_label label = {box.left + 4, (box.top + box.bottom) / 2,
                                  .size = WLY_SMALL_TEXT_SIZE, .max_width = room,
                                  .is_bold = !depth};
        double width = wly_text(picture, label, "%s", tower->frames[depth]);
        if ((is_cause || !depth) &&
            width + 10 + wly_text_width(time.text, label.size, false) < room) {
            wly_text(picture,
                     (struct wly_label){box.right - 4, label.y, WLY_ANCHOR_END, WLY_INK_MUTED,
                                        .size = label.size},
                     "%s", time.text);
        }
    }
    wly_tip_over(picture, box, "%.200s: %s, %.3g%%", tower->frames[depth], time.text,
                 100 * ns / all_ns);
    picture->height = fmax(picture->height, box.bottom + 14);
}

static void draw_level(struct wly_picture *picture, const struct tower *towers, size_t count,
                       size_t depth, double top, const struct wly_axis *axis)
{
    double start_ns = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        double ns = 0;
        do {
            ns += (double)towers[end++].root->lateness_ns;
        } while (end < count && share_frame(&towers[first], &towers[end], depth));
        struct wly_box box = {wly_axis_at(axis, start_ns), top, wly_axis_at(axis, start_ns + ns),
                              top + FRAME_HEIGHT};
        if (depth < towers[first].count && box.right - box.left >= LEAST_WIDTH) {
            draw_frame(picture, &towers[first], depth, box, ns, axis->high);
        }
        start_ns += ns;
    }
}

void wly_lay_out_flame(struct wly_picture *picture, const struct whylate_figures *figures)
{
    const struct whylate_explainer *explainer = figures->analysis.explainer;
    size_t count = explainer->roots.by_stack.count;
    struct tower *towers = wly_allocate(count, sizeof *towers);
    struct wly_axis axis = {.from = WLY_MARGIN, .to = picture->width - WLY_MARGIN};
    for (size_t i = 0; i < count; i++) {
        towers[i] = tower_of(explainer, &explainer->roots.by_stack.items[i]);
        axis.high += (double)towers[i].root->lateness_ns;
    }
    qsort(towers, count, sizeof *towers, by_frames);
    wly_heading(picture, "Where late time went");
    double top = picture->height + 2;
    for (size_t depth = 0; depth < MAX_FRAMES; depth++) {
        draw_level(picture, towers, count, depth, top + (double)depth * FRAME_HEIGHT, &axis);
    }
    wly_note(picture,
             "The width is what late messages took beyond typical, %s in all. It goes to the "
             "thread at the "
             "root of their wait, and to its stack and cause below.",
             wly_duration((uint64_t)fmin(axis.high, 0x1p63)).text);
    for (size_t i = 0; i < count; i++) {
        for (size_t depth = 0; depth < towers[i].count; depth++) {
            free(towers[i].frames[depth]);
        }
    }
    free(towers);
}
