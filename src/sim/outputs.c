/* They read the capture's files on a thread of their own, so they never hold the simulation up. */
#include "sim/outputs.h"

#include <whylate/export.h>

#include "base/memory.h"

static int add_output(struct whylate_pass *pass, const char *format, const char *directory,
                      const char *name, struct whylate_error *error)
{
    char *path = wly_format_text("%s/%s", directory, name);
    struct whylate_consumer consumer;
    const int status = whylate_export_consumer(&consumer, format, path, NULL, error);
    free(path);
    return status < 0 ? -1 : whylate_pass_add(pass, &consumer, error);
}

static void release(struct wly_outputs *outputs)
{
    whylate_pass_free(outputs->pass);
    whylate_reader_close(outputs->reader);
    *outputs = (struct wly_outputs){0};
}

int wly_outputs_start(struct wly_outputs *outputs, const char *capture_directory,
                      const struct whylate_sim_trace_options *options, struct whylate_error *error)
{
    if (!options->text && !options->perfetto) {
        return 0;
    }
    outputs->reader = whylate_reader_open(capture_directory,
                                          &(struct whylate_read_options){.follow = true}, error);
    if (!outputs->reader) {
        return -1;
    }
    struct whylate_pass *pass = outputs->pass =
        whylate_pass_new(outputs->reader, &(struct whylate_pass_options){.wait_for_slowest = true});
    if ((options->text && add_output(pass, "chronon", capture_directory, "text", error) < 0) ||
        (options->perfetto &&
         add_output(pass, "perfetto", capture_directory, "timeline.pftrace", error) < 0) ||
        whylate_pass_start(pass, error) < 0) {
        release(outputs);
        return -1;
    }
    return 0;
}

int wly_outputs_finish(struct wly_outputs *outputs, struct whylate_error *error)
{
    if (!outputs->pass) {
        return 0;
    }
    const int status = whylate_pass_wait(outputs->pass, error);
    release(outputs);
    return status;
}
