/* Chooses where packets enter and leave, which a LatSeq log does not say.
 *
 * For each direction and end: the points that the user gave; failing those, the one that LatSeq's
 * own tool assumes; failing that, the points that no line leads to, or on from.
 */
#include "base/error.h"
#include "import/latseq/log.h"

enum end {
    IN,
    OUT
};

static const char *const flags[] = {[IN] = "in-point", [OUT] = "out-point"};

static const struct direction {
    char kind;
    const char *usual[2];
    const char *properties[2];
} directions[] = {
    {'D', {"ip.in", "phy.out.proc"}, {"downlink_in", "downlink_out"}},
    {'U', {"phy.in.proc", "gtp.out"}, {"uplink_in", "uplink_out"}},
};

static const char *point_of(const struct wly_latseq_shape *shape, enum end end)
{
    return end == IN ? shape->from : shape->to;
}

static bool *mark_of(struct wly_latseq_shape *shape, enum end end)
{
    return end == IN ? &shape->is_in : &shape->is_out;
}

bool wly_latseq_feeds(const struct wly_latseq_shape *before, const struct wly_latseq_shape *after)
{
    size_t length = strlen(after->from);
    /* A line that asks for a HARQ retransmission leads back to where packets enter. */
    bool is_harq_request =
        before->hqround >= 0 && after->hqround >= 0 && strstr(before->from, "retx");
    return before->kind == after->kind && before->kind != 'I' && !is_harq_request &&
           strncmp(before->to, after->from, length) == 0 &&
           (!before->to[length] || before->to[length] == '.');
}

static bool is_listed(const char *list, const char *point)
{
    while (*list) {
        list += strspn(list, ", ");
        size_t length = strcspn(list, ", ");
        if (length && strncmp(list, point, length) == 0 && !point[length]) {
            return true;
        }
        list += length;
    }
    return false;
}

static bool mark_listed(struct wly_latseq_log *log, char kind, enum end end, const char *list)
{
    bool found = false;
    for (size_t i = 0; list && i < log->shapes.count; i++) {
        struct wly_latseq_shape *shape = &log->shapes.items[i];
        if (shape->kind == kind && is_listed(list, point_of(shape, end))) {
            found = *mark_of(shape, end) = true;
        }
    }
    return found;
}

static bool is_loose_end(const struct wly_latseq_log *log, const struct wly_latseq_shape *shape,
                         enum end end)
{
    for (size_t i = 0; i < log->shapes.count; i++) {
        const struct wly_latseq_shape *other = &log->shapes.items[i];
        if (end == IN ? wly_latseq_feeds(other, shape) : wly_latseq_feeds(shape, other)) {
            return false;
        }
    }
    return true;
}

static void mark_loose_ends(struct wly_latseq_log *log, char kind, enum end end)
{
    for (size_t i = 0; i < log->shapes.count; i++) {
        struct wly_latseq_shape *shape = &log->shapes.items[i];
        if (shape->kind == kind) {
            *mark_of(shape, end) = is_loose_end(log, shape, end) &&
                                   !(shape->hqpid >= 0 && strstr(shape->where, "retx"));
        }
    }
}

static void mark_drops(struct wly_latseq_log *log)
{
    for (size_t i = 0; i < log->shapes.count; i++) {
        struct wly_latseq_shape *shape = &log->shapes.items[i];
        /* A transport block that HARQ gives up is no packet yet, and RLC may send it again. */
        bool is_block = shape->kind == 'U' && shape->hqpid >= 0;
        if (shape->kind != 'I' && !is_block &&
            (strstr(shape->to, "drop") || strstr(shape->to, "discard")) &&
            is_loose_end(log, shape, OUT)) {
            shape->is_drop = shape->is_out = true;
        }
    }
}

/* Breadth first, from the in points. */
static void mark_inside(struct wly_latseq_log *log)
{
    struct wly_latseq_shape *shapes = log->shapes.items;
    size_t *reached = wly_allocate(log->shapes.count, sizeof *reached);
    size_t count = 0;
    for (size_t i = 0; i < log->shapes.count; i++) {
        shapes[i].is_inside = shapes[i].is_in;
        if (shapes[i].is_in) {
            reached[count++] = i;
        }
    }
    for (size_t done = 0; done < count; done++) {
        const struct wly_latseq_shape *shape = &shapes[reached[done]];
        for (size_t i = 0; !shape->is_out && i < log->shapes.count; i++) {
            if (!shapes[i].is_inside && wly_latseq_feeds(shape, &shapes[i])) {
                shapes[i].is_inside = true;
                shapes[i].depth = shape->depth + 1;
                reached[count++] = i;
            }
        }
    }
    free(reached);
}

/* The points at one end of the lines of `kind` (0: of both directions), between commas. */
static char *list_points(struct wly_latseq_log *log, char kind, enum end end, bool only_marked)
{
    char *list = wly_copy_text("");
    for (size_t i = 0; i < log->shapes.count; i++) {
        struct wly_latseq_shape *shape = &log->shapes.items[i];
        if ((kind ? shape->kind == kind : shape->kind != 'I') &&
            (!only_marked || *mark_of(shape, end)) && !is_listed(list, point_of(shape, end))) {
            char *longer = wly_format_text("%s%s%s", list, *list ? ", " : "", point_of(shape, end));
            free(list);
            list = longer;
        }
    }
    return list;
}

static int check_given(struct wly_latseq_log *log, enum end end, struct whylate_error *error)
{
    char *given = wly_copy_text(wly_source_setting(log->source, flags[end]));
    char *known = list_points(log, 0, end, false);
    char *rest = NULL;
    char *point = strtok_r(given, ", ", &rest);
    while (point && is_listed(known, point)) {
        point = strtok_r(NULL, ", ", &rest);
    }
    int status = point ? wly_fail(error, "%s: no line %s \"%s\"; give --%s some of: %s",
                                  wly_source_path(log->source), end == IN ? "leaves" : "reaches",
                                  point, flags[end], known)
                       : 0;
    free(known);
    free(given);
    return status;
}

static void choose(struct wly_latseq_log *log, const struct direction *direction, enum end end)
{
    if (!mark_listed(log, direction->kind, end, wly_source_setting(log->source, flags[end])) &&
        !mark_listed(log, direction->kind, end, direction->usual[end])) {
        mark_loose_ends(log, direction->kind, end);
    }
    char *chosen = list_points(log, direction->kind, end, true);
    if (*chosen) {
        wly_source_set(log->source, direction->properties[end], "%s", chosen);
    }
    free(chosen);
}

int wly_latseq_choose_points(struct wly_latseq_log *log, struct whylate_error *error)
{
    if (check_given(log, IN, error) < 0 || check_given(log, OUT, error) < 0) {
        return -1;
    }
    for (size_t i = 0; i < WLY_COUNT_OF(directions); i++) {
        choose(log, &directions[i], IN);
        choose(log, &directions[i], OUT);
    }
    for (size_t i = 0; i < log->shapes.count; i++) {
        struct wly_latseq_shape *shape = &log->shapes.items[i];
        for (size_t j = 0; j < log->shapes.count; j++) {
            shape->leads_back |=
                log->shapes.items[j].is_in && log->shapes.items[j].from == shape->to;
        }
    }
    mark_drops(log);
    mark_inside(log);
    return 0;
}
