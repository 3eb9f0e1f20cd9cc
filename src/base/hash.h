/* Hashes that stand for ids or cells. They are the same in every run. */
#ifndef WLY_BASE_HASH_H
#define WLY_BASE_HASH_H

#include <stdint.h>

static inline uint64_t wly_mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
    hash = (hash ^ hash >> 32) * 0xD6E8FEB86659FD93U;
    return (hash ^ hash >> 29) + 1; /* so that zeros do not stay zero */
}

static inline uint64_t wly_mix_text(uint64_t hash, const char *text)
{
    for (; *text; text++) {
        hash = wly_mix(hash, (unsigned char)*text);
    }
    return hash;
}

#endif
