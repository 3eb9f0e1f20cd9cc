/* The lines of a foreign log, with damage reported by position and counted. */
#ifndef WLY_IMPORT_LINES_H
#define WLY_IMPORT_LINES_H

#include "base/text.h"
#include "stream/source.h"

/* So many damaged places are reported one by one; the rest are only counted. */
#define WLY_DAMAGE_REPORTS 5

struct wly_lines {
    struct wly_source *source;
    struct wly_text *text;
    const char *name; /* the file's name within a directory; NULL if it is the input itself */
    uint64_t count;   /* lines that are not blank */
    uint64_t damaged;
};

/* Opens the input, or the file `name` in it. `name` must outlive `lines`, which must be all zero
 * or have been opened before. */
int wly_lines_open(struct wly_lines *lines, struct wly_source *source, const char *name,
                   struct whylate_error *error);
void wly_lines_close(struct wly_lines *lines);

/* The next line that is not blank, without space around it. Returns 1, 0 at the end, or -1. */
int wly_lines_next(struct wly_lines *lines, char **line, struct whylate_error *error);

/* Counts a line as damaged: the one last given, or the one with that number. */
void wly_lines_damaged(struct wly_lines *lines, const char *reason);
void wly_lines_damaged_at(struct wly_lines *lines, uint64_t number, const char *reason);

void wly_lines_show_progress(const struct wly_lines *lines);

/* Sets a property that is a count. */
void wly_source_set_count(struct wly_source *source, const char *key, uint64_t count);

/* Reads decimal digits. Returns the place behind them; NULL if there are none, or too many. */
static inline char *wly_read_digits(char *text, uint64_t *value)
{
    char *at = text;
    for (*value = 0; *at >= '0' && *at <= '9'; at++) {
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, *at - '0', value)) {
            return NULL;
        }
    }
    return at == text ? NULL : at;
}

/* Cuts the next word off `*rest`, at spaces or tabs. Returns "" if there is none. */
char *wly_cut_word(char **rest);

#endif
