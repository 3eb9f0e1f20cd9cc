/* The files that a process has mapped. */
#ifndef WLY_COLLECT_MAPPINGS_H
#define WLY_COLLECT_MAPPINGS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

struct wly_mapping {
    uint64_t start, end, offset;
    uint64_t device, inode;
    char *path;
    bool is_code;
};

/* The text of /proc/PID/maps, which the caller frees. */
char *wly_mappings_of(uint32_t pid);

/* From a line of /proc/PID/maps, into which the path then points. */
bool wly_mapping_read(char *line, struct wly_mapping *mapping);

/* Opens the very file that is mapped: after a rebuild its path leads to other code. Or -1. */
int wly_mapping_open(uint32_t pid, const struct wly_mapping *mapping, struct stat *status);

#endif
