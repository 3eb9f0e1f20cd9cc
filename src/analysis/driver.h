/* The only driver of an analysis.
 *
 *     a sample ─► a plan ─► all slices, in parallel ─► merge ─► does the plan hold? ─► the yield
 *                   ▲                                                 │ no
 *                   └──────── mended, or the shape concluded anew ◄───┘
 *
 * The plan usually holds at once. Its slices depend on the input alone, so the result does not
 * depend on how many threads or workers ran them.
 */
#ifndef WLY_ANALYSIS_DRIVER_H
#define WLY_ANALYSIS_DRIVER_H

#include "analysis/slice.h"

#define WLY_MAX_SLICES 65535U

/* How it is run, beyond the public options. All zero is the usual way. */
struct wly_drive {
    size_t slice_count; /* 0: by the input's size */
    uint64_t overlap_ns;
    bool has_overlap;
    void *context;
    /* Called now and then on the caller's thread. A negative result stops the analysis. */
    int (*poll)(void *context);
    /* Runs a seekable input's slices elsewhere, each with wly_scan_packed_slice(), and appends
     * their results to `yields`. */
    int (*scan_elsewhere)(void *context, const struct wly_pack *task, size_t slice_count,
                          struct wly_pack *yields, struct whylate_error *error);
    /* The packed tallies of other inputs, one after another. They count towards what is typical. */
    struct wly_pack *peers;
    /* A packed plan that is known to hold. Only that slice's journeys are then handed on. */
    struct wly_pack *plan;
    size_t slice;
};

/* sample.c: the first plan. Returns the time of the program's first record in `*first_ns`. */
int wly_plan_from_sample(struct wly_engine *engine, const struct wly_drive *drive,
                         uint64_t *first_ns, struct whylate_error *error);

/* Concludes the shape from a sample and `evidence`, which gains the sample's and may be NULL. */
void wly_infer_shape(struct wly_engine *engine, const struct whylate_batch *sample, bool is_all,
                     struct wly_map *evidence);

/* Finds --from and --to among the stages that are known, and fails if one is not. */
int wly_find_given_stages(struct wly_engine *engine, struct whylate_error *error);

bool wly_reader_has_ps(const struct whylate_reader *reader);

/* driver.c: scans until the plan holds. */
int wly_drive_to_the_end(struct wly_engine *engine, const struct wly_drive *drive,
                         struct wly_yield *yield, struct whylate_error *error);

/* One round, into a yield that it initialises. */
int wly_scan_slices(struct wly_engine *engine, const struct wly_drive *drive,
                    struct wly_yield *yield, struct whylate_error *error);

/* For another process, which has opened the same input with the same options. */
int wly_scan_packed_slice(struct whylate_reader *reader,
                          const struct whylate_explain_options *options, struct wly_pack *task,
                          size_t slice, struct wly_pack *packed, struct whylate_error *error);

/* Numbered jobs, such as slices, that are done by as many threads as the options allow. */
struct wly_work {
    struct wly_engine *engine;
    const struct wly_drive *drive;
    void *context;
    int (*run)(struct wly_work *work, size_t job, unsigned worker, struct whylate_error *error);
    size_t job_count, next_job;
    uint64_t batches;
    bool has_failed;
};
int wly_work_in_parallel(struct wly_work *work, struct whylate_error *error);

/* As wly_cursor_next(), but it shows progress, polls, and fails once another worker has. */
int wly_work_next(struct wly_work *work, unsigned worker, struct wly_cursor *cursor,
                  struct whylate_batch *batch, struct whylate_error *error);

/* Feeds a scan the records of a window, and finishes its tracker. */
int wly_work_scan(struct wly_work *work, unsigned worker, struct wly_scan *scan,
                  struct wly_window read, struct whylate_error *error);

/* mend.c: looks for what the loose ends would join, and changes the plan so that they do. Returns
 * whether it has, or -1. */
int wly_mend(struct wly_engine *engine, const struct wly_drive *drive, struct wly_yield *yield,
             struct whylate_error *error);

void wly_plan_one_slice(struct wly_plan *plan);

#endif
