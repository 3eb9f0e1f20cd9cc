/* How a format feeds the event stream.
 *
 * A file src/import/NAME/NAME_format.c defines `const struct wly_format wly_format_NAME`, and the
 * build registers it. The format declares events and streams, and pushes records in any order. The
 * reader sorts them, merges the inputs, and counts each stream's records and loss. Records are held
 * back until the format promises that nothing earlier will come, or until it ends: promise as you
 * go to keep memory flat.
 */
#ifndef WLY_STREAM_SOURCE_H
#define WLY_STREAM_SOURCE_H

#include <whylate/read.h>

#include "base/option.h"

#define WLY_MAX_EVENTS 65536U
#define WLY_MAX_STREAMS (1U << 22)

/* One input of a reader. */
struct wly_source;

/* What a format is shown in order to recognise an input. */
struct wly_glimpse {
    const char *path;
    bool is_directory;
    const char *head; /* a file's first 64 KiB as wly_text reads them, terminated; else "" */
    size_t head_bytes;
};

enum wly_match {
    WLY_NO_MATCH,
    WLY_PLAUSIBLE, /* such as any table */
    WLY_CERTAIN,
    WLY_REFINES /* a special case of what another format is certain of */
};

struct wly_format {
    const char *name;
    const char *description;
    const struct wly_option *options; /* its flags, ended by {0}; may be NULL */
    const char *takes_captures_with;  /* a property; may be NULL */
    enum wly_match (*recognise)(const struct wly_glimpse *glimpse);
    /* Returns the format's state, or NULL. Runs again for each pass, unless there is a `rewind`. */
    void *(*open)(struct wly_source *source, struct whylate_error *error);
    /* Pushes some more records, a few thousand say. Returns 1, 0 at the end, or -1. */
    int (*read)(void *state, struct whylate_error *error);
    int (*rewind)(void *state, struct whylate_error *error); /* optional */
    void (*close)(void *state);
};

extern const struct wly_format *const wly_formats[]; /* ended by NULL */
extern const struct wly_option wly_reader_options[]; /* the flags of any input, ended by {0} */

/* Opens a reader with a given format, for a format that builds on another. */
struct whylate_reader *wly_reader_open_as(const struct wly_format *format, const char *path,
                                          const struct whylate_read_options *options,
                                          struct whylate_error *error);

/* A reader's inputs, and which of them a source is. The path is NULL after the last. */
const char *wly_reader_path_at(const struct whylate_reader *reader, size_t input);
const struct whylate_reader *wly_source_reader(const struct wly_source *source);
size_t wly_source_input(const struct wly_source *source);

const char *wly_source_path(const struct wly_source *source);
const struct whylate_read_options *wly_source_options(const struct wly_source *source);

/* The value of one of the format's flags: "" for a flag that takes none, NULL if it is not given.
 */
const char *wly_source_setting(const struct wly_source *source, const char *name);

/* Both copy their argument, and give the same number for the same event, or the same `key`, in
 * every pass. Past the limits above they make the reader fail at the end of this call of `read`. */
uint32_t wly_source_event(struct wly_source *source, const struct whylate_event *event);
uint32_t wly_source_stream(struct wly_source *source, uint64_t key,
                           const struct whylate_stream_info *info);

/* To add what is learnt later. Text that is put there must come from wly_source_keep_text(). */
struct whylate_stream_info *wly_source_stream_info(struct wly_source *source, uint32_t stream);
const char *wly_source_keep_text(struct wly_source *source, const char *text);

/* Copies the record. `values` has a word for each field, where text is a pointer, cast, to a
 * terminated string. The reader sets the ordinal, counting each stream's pushes and losses. */
void wly_source_push(struct wly_source *source, const struct whylate_record *record);

/* `count` records of the stream (0: an unknown number) were lost between these times. */
void wly_source_lose(struct wly_source *source, uint32_t stream, uint64_t count, uint64_t since_ns,
                     uint64_t until_ns);

/* No later record is before `time_ns`. One that is all the same is kept, and flagged late. */
void wly_source_promise(struct wly_source *source, uint64_t time_ns);

/* For input that is roughly in order: once many records are held, promises the latest time pushed
 * less the user's window. Call it at the end of each `read`. */
void wly_source_promise_window(struct wly_source *source);

/* Every event has been declared by now, so inference need not read to the end to find them all. */
void wly_source_events_complete(struct wly_source *source);

/* So has every stream, which lets a second thread read ahead. */
void wly_source_streams_complete(struct wly_source *source);

/* For inputs that name messages with text: the id that stands for `name`. */
uint64_t wly_source_named_id(struct wly_source *source, const char *name);

/* In `open`: the rules (docs/rules.md) for this input, unless the user gives others. Both texts
 * must outlast the reader, and `name` stands for the file in messages. */
void wly_source_ready_rules(struct wly_source *source, const char *name, const char *yaml);

/* Damage or doubt that reading went past. The path is put in front, and repeats are left out. */
void wly_source_warn(struct wly_source *source, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Something about this input that could make an answer wrong, for the table of doubts. It copies
 * the texts, and replaces an earlier doubt of that name. */
void wly_source_doubt(struct wly_source *source, const struct whylate_doubt *doubt);

/* Messages that the input lacks, as "what is missing; the remedy": a warning and a serious doubt.
 */
void wly_source_omit(struct wly_source *source, const char *omission);

/* The name of a doubt that counts dropped messages of which the input has no record. */
#define WLY_UNLISTED_DROPS "unlisted_drops"

/* Sets a property that `info` shows, such as "lines_skipped". */
void wly_source_set(struct wly_source *source, const char *key, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

void wly_source_progress(struct wly_source *source, uint64_t done, uint64_t total);

#endif
