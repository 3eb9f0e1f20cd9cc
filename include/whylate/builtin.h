/* Built-in consumers, for a pass of your own. Build with `pkg-config whylate-read`.
 *
 *     struct whylate_consumer statistics;
 *     whylate_statistics_consumer(&statistics, "stats.txt", NULL, &error);
 *     whylate_pass_add(pass, &statistics, &error);
 *
 * Each call fills in a consumer, whose subscription you may then set, and which you must add to a
 * pass. The file at `path` appears, whole, at the end; "-" is standard output, written as records
 * come. `options` may be NULL.
 */
#ifndef WHYLATE_BUILTIN_H
#define WHYLATE_BUILTIN_H

#include <whylate/consume.h>

#ifdef __cplusplus
extern "C" {
#endif

enum whylate_statistics_format {
    WHYLATE_STATISTICS_BY_NAME, /* .json or .csv; otherwise gem5's */
    WHYLATE_STATISTICS_GEM5,
    WHYLATE_STATISTICS_JSON,
    WHYLATE_STATISTICS_CSV
};

struct whylate_statistics_options {
    const char *declarations; /* a YAML file: see docs/statistics.md. NULL: every event and field */
    enum whylate_statistics_format format;
    uint64_t period_ns; /* 0: as the file says, or one dump at the end */
    bool reset;         /* after each dump, also if the file does not say so */
    void *reserved[4];  /* leave these zero */
};

int whylate_statistics_consumer(struct whylate_consumer *consumer, const char *path,
                                const struct whylate_statistics_options *options,
                                struct whylate_error *error);

struct whylate_text_options {
    const char *line;  /* such as "{time} miss at {address:x}"; NULL: everything in the record */
    uint64_t limit;    /* stop after this many lines; 0: never */
    void *reserved[4]; /* leave these zero */
};

/* One line for each record. */
int whylate_text_consumer(struct whylate_consumer *consumer, const char *path,
                          const struct whylate_text_options *options, struct whylate_error *error);

#ifdef __cplusplus
}
#endif
#endif
