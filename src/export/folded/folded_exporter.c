/* The roots of late messages as folded stacks, from which flame graphs are drawn:
 *
 *     maintenance;main (store.c:300);write_snapshot (store.c:214);[blocked in fdatasync] 41200
 *
 * The number is the lateness that they caused, in microseconds. */
#include <math.h>

#include "analysis/explainer.h"
#include "base/output.h"
#include "export/scope.h"

struct folded {
    struct wly_export export;
    struct wly_scope scope;
    struct wly_output *output;
};

static int start(void *state, const struct whylate_record *first, struct whylate_error *error)
{
    (void)first;
    (void)error;
    struct folded *folded = state;
    folded->scope.options.diagnose = true;
    folded->scope.options.keep_worst = 1;
    return 0;
}

static int begin(void *state, struct whylate_reader *reader, struct whylate_error *error)
{
    struct folded *folded = state;
    folded->scope.calls.start = start;
    folded->output = wly_output_open(folded->export.path, error);
    return folded->output ? wly_scope_begin(&folded->scope, &folded->export, reader, error) : -1;
}

static int take_batch(void *state, const struct whylate_batch *batch, struct whylate_error *error)
{
    return wly_scope_feed(&((struct folded *)state)->scope, batch, error);
}

/* A name from the trace must not add a line, nor a frame unless it is a stack. */
static void write_name(FILE *file, const char *before, const char *name, bool is_stack)
{
    fputs(name ? before : "", file);
    for (const char *at = name; at && *at; at++) {
        fputc((unsigned char)*at < ' ' ? ' ' : *at == ';' && !is_stack ? ',' : *at, file);
    }
}

static int finish(void *state, struct whylate_error *error)
{
    struct folded *folded = state;
    if (wly_scope_finish(&folded->scope, error) < 0) {
        return -1;
    }
    const struct whylate_explainer *explainer = folded->scope.explainer;
    FILE *file = wly_output_file(folded->output);
    for (size_t i = 0; explainer && i < explainer->roots.by_stack.count; i++) {
        const struct whylate_root *root = &explainer->roots.by_stack.items[i];
        write_name(file, "", root->step->role ? root->step->role : "unknown", false);
        write_name(file, ";", root->step->activity, false);
        write_name(file, ";", root->step->stack, true);
        write_name(file, ";[", whylate_cause_name(explainer, root->step->cause), false);
        write_name(file, " in ", root->step->call, false);
        fprintf(file, "] %.0f\n", ceil((double)root->lateness_ns / 1000));
    }
    if (explainer && folded->scope.has_handed_on && !explainer->roots.by_stack.count) {
        wly_export_warn(&folded->export, "it is empty, as no message was late");
    }
    struct wly_output *output = folded->output;
    folded->output = NULL;
    return wly_output_commit(output, error);
}

static void release(void *state)
{
    struct folded *folded = state;
    wly_output_discard(folded->output);
    wly_scope_free(&folded->scope);
}

const struct wly_exporter wly_exporter_folded = {
    .name = "folded",
    .description = "the roots of late messages as folded stacks, for a flame graph",
    .endings = ".folded",
    .flags = "since until from to threads",
    .state_bytes = sizeof(struct folded),
    .calls = {.begin = begin, .batch = take_batch, .finish = finish, .free = release},
};
