/* A file that lives in memory and has a path, and seeded random numbers to fill it with. */
#ifndef TESTS_TEXT_MEMORY_FILE_H
#define TESTS_TEXT_MEMORY_FILE_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Each call replaces the contents of the same file. */
static inline const char *memory_file(const void *bytes, size_t count)
{
    static int file = -1;
    static char path[32];
    if (file < 0) {
        file = memfd_create("test", 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    }
    if (ftruncate(file, 0) < 0 || pwrite(file, bytes, count, 0) != (ssize_t)count) {
        abort();
    }
    return path;
}

static inline uint32_t random_below(uint32_t limit)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 33) % limit;
}

#endif
