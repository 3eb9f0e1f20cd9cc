#include "collect/mappings.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/memory.h"
#include "collect/family.h"
#include "collect/proc.h"

char *wly_mappings_of(uint32_t pid)
{
    return wly_read_whole_text("/proc/%u/maps", wly_living_thread(pid));
}

/* "7f2a4c628000-7f2a4c7bd000 r-xp 00028000 fd:01 1442 /usr/lib/libc.so.6" */
bool wly_mapping_read(char *line, struct wly_mapping *mapping)
{
    *mapping = (struct wly_mapping){.start = strtoull(line, &line, 16)};
    if (*line != '-') {
        return false;
    }
    mapping->end = strtoull(line + 1, &line, 16);
    if (strlen(line) < 6) {
        return false;
    }
    mapping->is_code = line[3] == 'x';
    mapping->offset = strtoull(line + 5, &line, 16);
    mapping->device = strtoull(line, &line, 16) << 32;
    mapping->device |= *line ? strtoull(line + 1, &line, 16) : 0;
    mapping->inode = strtoull(line, &line, 10);
    mapping->path = line + strspn(line, " ");
    return true;
}

int wly_mapping_open(uint32_t pid, const struct wly_mapping *mapping, struct stat *status)
{
    uint32_t tid = wly_living_thread(pid);
    char *paths[] = {
        wly_format_text("/proc/%u/root%s", tid, mapping->path),
        wly_copy_text(mapping->path),
        wly_format_text("/proc/%u/exe", tid),
        wly_format_text("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->start,
                        mapping->end),
    };
    int file = -1;
    for (size_t i = 0; i < WLY_COUNT_OF(paths); i++) {
        if (file < 0 && stat(paths[i], status) == 0 && S_ISREG(status->st_mode) &&
            status->st_ino == mapping->inode) {
            file = open(paths[i], O_RDONLY | O_CLOEXEC);
        }
        free(paths[i]);
    }
    return file;
}
