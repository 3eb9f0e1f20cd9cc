/* SplitMix64 streams. Each use of chance in an env has its own, so that changing the scheduler,
 * say, leaves the fading and the traffic as they were. */
#ifndef WHYLATE_NR_RANDOM_H
#define WHYLATE_NR_RANDOM_H

#include <math.h>
#include <stdint.h>

static inline uint64_t nr_mix(uint64_t x)
{
    x = (x ^ (x >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ (x >> 27)) * UINT64_C(0x94d049bb133111eb);
    return x ^ (x >> 31);
}

static inline uint64_t nr_random(uint64_t *stream)
{
    *stream += UINT64_C(0x9e3779b97f4a7c15);
    return nr_mix(*stream);
}

/* The start of a stream that is unrelated to `parent` and to its other children. */
static inline uint64_t nr_child_stream(uint64_t parent, uint64_t child)
{
    return nr_mix(nr_random(&parent) + child);
}

/* In [0, 1). */
static inline double nr_uniform(uint64_t *stream)
{
    return (double)(int64_t)(nr_random(stream) >> 11) * 0x1p-53;
}

/* In [0, count). */
static inline int64_t nr_uniform_below(uint64_t *stream, int64_t count)
{
    return (int64_t)(nr_uniform(stream) * (double)count);
}

static inline double nr_exponential(uint64_t *stream, double mean)
{
    return -mean * log1p(-nr_uniform(stream));
}

#endif
