/* The small text files of /proc and /sys. */
#ifndef WLY_COLLECT_PROC_H
#define WLY_COLLECT_PROC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The start of a file, terminated. Returns false, with "" and errno set, if it cannot be read. */
bool wly_read_text(char *text, size_t capacity, const char *path_format, ...)
    __attribute__((format(printf, 3, 4)));

/* The whole of it, or NULL. The caller frees it. */
char *wly_read_whole_text(const char *path_format, ...) __attribute__((format(printf, 1, 2)));

/* The number behind the first `label` in `text`, or 0. */
uint64_t wly_number_after(const char *text, const char *label);

/* From the memory of a thread's process. False unless all of it could be read. */
bool wly_read_memory(uint32_t tid, uint64_t address, void *out, size_t bytes);

#endif
