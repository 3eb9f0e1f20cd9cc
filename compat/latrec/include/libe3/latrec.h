/* latrec's interface, recording through whylate's probes. Build with `pkg-config whylate-latrec`.
 *
 *     latrec_set_output_dir("run");
 *     latrec_tls_open_as("e3controller.l1_kpm");
 *     latrec_tstamp(seq, LATREC_RECORD_BEGIN, slot_key, 0);
 *
 * The output directory becomes a whylate capture. Without LIBE3_ENABLE_LATREC the per-thread calls
 * compile to nothing. docs/latrec.md lists what differs from libe3's own header.
 */
#ifndef LIBE3_LATREC_H
#define LIBE3_LATREC_H

#if !defined(_GNU_SOURCE) && !defined(_POSIX_C_SOURCE) && !defined(_XOPEN_SOURCE) && \
    !defined(_DEFAULT_SOURCE) && !defined(_BSD_SOURCE)
#define _GNU_SOURCE
#endif

/* Programs written for latrec may rely on all of these. */
#include <fcntl.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include <whylate/detail/latrec_stages.h>

#ifdef __cplusplus
extern "C" {
#endif

#if !defined(__USE_GNU) && !defined(__cplusplus)
int sched_getcpu(void);
#endif

#ifdef LATREC_DEFAULT_DIR
#define LATREC_HAS_OWN_DEFAULT_DIR_
#else
#define LATREC_DEFAULT_DIR "/tmp/latrec"
#endif

/* These describe .latrec files, which whylate reads but does not write. */
#define LATREC_MAGIC 0x31524C41u
#define LATREC_VERSION 2u
#define LATREC_HDR_LEN 4096

#define LATREC_CLOCK_SLOW_NS 100u
#define LATREC_STORE_RELEASE(p, v) __atomic_store_n((p), (v), __ATOMIC_RELEASE)
#define LATREC_LOAD_ACQUIRE(p) __atomic_load_n((p), __ATOMIC_ACQUIRE)
#define LATREC_PREFETCH_W(p) __builtin_prefetch((p), 1)
#define LATREC_UNLIKELY(x) __builtin_expect(!!(x), 0)
#define LATREC_HAVE_GETCPU 1
#ifdef __x86_64__
#define LATREC_CPUID_ON_STAMP 1
#else
#define LATREC_CPUID_ON_STAMP 0
#endif
#define LATREC_CAT_(a, b) a##b
#define LATREC_CAT(a, b) LATREC_CAT_(a, b)
#ifdef __cplusplus
#define LATREC_STATIC_ASSERT(c, m) static_assert(c, m)
#define LATREC_CAST_(type, value) static_cast<type>(value)
#define LATREC_NULL_ nullptr
#else
#define LATREC_STATIC_ASSERT(c, m) __extension__ _Static_assert(c, m)
#define LATREC_CAST_(type, value) ((type)(value))
#define LATREC_NULL_ NULL
#endif
#define LATREC_INLINE_ static inline __attribute__((always_inline))

/* LATREC_RECORD_BEGIN, LATREC_SKIP_ENCODE, LATREC_DROP_FILTERED, LATREC_OUT_PROCESSED and so on. */
#define LATREC_CONSTANT_(name, value) LATREC_##name = (value),
enum {
    WHYLATE_LATREC_STAGES(LATREC_CONSTANT_)
};
enum {
    WHYLATE_LATREC_SKIPS(LATREC_CONSTANT_)
};
enum {
    WHYLATE_LATREC_DROPS(LATREC_CONSTANT_)
};
enum {
    WHYLATE_LATREC_OUTCOMES(LATREC_CONSTANT_)
};

typedef struct {
    uint64_t sc; /* stage << 56 | cpu << 48 | seq */
    uint64_t t_ns;
    uint64_t aux;
    uint64_t aux2;
} latrec_rec;

typedef struct {
    uint32_t magic;
    uint32_t version;
    uint64_t entries;
    uint64_t rec_count;
    uint64_t t0_mono_ns;
    uint64_t t0_real_ns;
    char name[64];
    uint32_t rec_size;
    uint32_t clock_ns_per_call;
    uint64_t t1_mono_ns;
    uint64_t t1_real_ns;
    uint8_t pad[LATREC_HDR_LEN - 128];
} latrec_hdr;

/* All zero is a disabled ring. */
typedef struct {
    latrec_rec *recs; /* always NULL: read records back with <whylate/read.h> */
    uint64_t idx;     /* records written */
    uint64_t mask;    /* the entries asked for, less one */
    void *map;        /* the library's own state, not a latrec_hdr */
    size_t map_len;   /* always 0 */
    int enabled;
    uint32_t cpu;
    uint64_t ctx_seq;
} latrec_t;

LATREC_INLINE_ uint64_t latrec_clock_ns_(clockid_t which)
{
    struct timespec now;
    clock_gettime(which, &now);
    return LATREC_CAST_(uint64_t, now.tv_sec) * 1000000000U + LATREC_CAST_(uint64_t, now.tv_nsec);
}

LATREC_INLINE_ uint64_t latrec_now_ns(void)
{
    return latrec_clock_ns_(CLOCK_MONOTONIC);
}

LATREC_INLINE_ uint64_t latrec_real_ns(void)
{
    return latrec_clock_ns_(CLOCK_REALTIME);
}

/* The mean cost of latrec_now_ns(). */
LATREC_INLINE_ uint32_t latrec_measure_clock_ns(void)
{
    const uint32_t reads = 1000;
    uint64_t start_ns = latrec_now_ns();
    uint64_t end_ns = start_ns;
    for (uint32_t i = 0; i < reads; i++) {
        end_ns = latrec_now_ns();
    }
    return LATREC_CAST_(uint32_t, (end_ns - start_ns) / reads);
}

LATREC_INLINE_ void latrec_refresh_cpu(latrec_t *r)
{
    int cpu = sched_getcpu();
    r->cpu = cpu < 0 ? 0 : LATREC_CAST_(uint32_t, cpu);
}

/* Explicit rings. They record with or without LIBE3_ENABLE_LATREC. */

/* Names that end in _ are for this header alone. */
int latrec_open_ring_(latrec_t *r, const char *dir, const char *name, unsigned entries_log2);
void latrec_write_(latrec_t *r, uint64_t seq, uint8_t stage, uint64_t aux, uint64_t aux2,
                   uint64_t t_ns);
void latrec_close(latrec_t *r);

/* Returns 1, or -1 with `*r` disabled. A NULL or empty `dir` is the default directory. */
LATREC_INLINE_ int latrec_open_in(latrec_t *r, const char *dir, const char *name,
                                  unsigned entries_log2)
{
    return latrec_open_ring_(r, dir && *dir ? dir : LATREC_DEFAULT_DIR, name, entries_log2);
}

LATREC_INLINE_ int latrec_open(latrec_t *r, const char *name, unsigned entries_log2)
{
    return latrec_open_ring_(r, LATREC_DEFAULT_DIR, name, entries_log2);
}

/* `t_ns` is on CLOCK_MONOTONIC, and 0 is now. */
LATREC_INLINE_ void latrec_stamp_at(latrec_t *r, uint64_t seq, uint8_t stage, uint64_t aux,
                                    uint64_t aux2, uint64_t t_ns)
{
    if (r->enabled) {
        latrec_write_(r, seq, stage, aux, aux2, t_ns);
    }
}

LATREC_INLINE_ void latrec_stamp(latrec_t *r, uint64_t seq, uint8_t stage, uint64_t aux,
                                 uint64_t aux2)
{
    latrec_stamp_at(r, seq, stage, aux, aux2, 0);
}

/* There is nothing to flush: every stamp updates its ring's count. */
LATREC_INLINE_ void latrec_heartbeat(latrec_t *r)
{
    (void)r;
}

/* Per-thread rings. */

#ifdef LIBE3_ENABLE_LATREC

extern __thread latrec_t *latrec_tls; /* never NULL; disabled until this thread opens its ring */

/* For rings that are opened later. NULL or empty is the default directory. */
void latrec_set_output_dir(const char *dir);

/* A thread's first call decides. A NULL or empty role is the program's name. */
latrec_t *latrec_tls_open_as(const char *role);
latrec_t *latrec_tls_open(void);

/* 1, 2, 3 and so on, over all threads of the process. */
uint64_t latrec_seq_next(void);

/* The library is built once for all programs, so each tells it its own default. */
void latrec_set_default_dir_(const char *dir);
#ifdef LATREC_HAS_OWN_DEFAULT_DIR_
__attribute__((constructor(102))) static void latrec_tell_default_dir_(void)
{
    latrec_set_default_dir_(LATREC_DEFAULT_DIR);
}
#endif

LATREC_INLINE_ void latrec_tstamp_at(uint64_t seq, uint8_t stage, uint64_t aux, uint64_t aux2,
                                     uint64_t t_ns)
{
    latrec_stamp_at(latrec_tls, seq, stage, aux, aux2, t_ns);
}

LATREC_INLINE_ uint64_t latrec_tnow(void)
{
    return latrec_now_ns();
}

/* The message that this thread is working on, which EMIT_ENTER records as its origin. */
LATREC_INLINE_ void latrec_ctx_set(uint64_t seq)
{
    if (latrec_tls->enabled) {
        latrec_tls->ctx_seq = seq;
    }
}

LATREC_INLINE_ uint64_t latrec_ctx(void)
{
    return latrec_tls->ctx_seq;
}

#else

LATREC_INLINE_ void latrec_set_output_dir(const char *dir)
{
    (void)dir;
}

LATREC_INLINE_ latrec_t *latrec_tls_open_as(const char *role)
{
    (void)role;
    return LATREC_NULL_;
}

LATREC_INLINE_ latrec_t *latrec_tls_open(void)
{
    return LATREC_NULL_;
}

LATREC_INLINE_ uint64_t latrec_seq_next(void)
{
    return 0;
}

LATREC_INLINE_ void latrec_tstamp_at(uint64_t seq, uint8_t stage, uint64_t aux, uint64_t aux2,
                                     uint64_t t_ns)
{
    (void)seq;
    (void)stage;
    (void)aux;
    (void)aux2;
    (void)t_ns;
}

LATREC_INLINE_ uint64_t latrec_tnow(void)
{
    return 0;
}

LATREC_INLINE_ void latrec_ctx_set(uint64_t seq)
{
    (void)seq;
}

LATREC_INLINE_ uint64_t latrec_ctx(void)
{
    return 0;
}

#endif

LATREC_INLINE_ void latrec_tstamp(uint64_t seq, uint8_t stage, uint64_t aux, uint64_t aux2)
{
    latrec_tstamp_at(seq, stage, aux, aux2, 0);
}

#ifdef __cplusplus
}
#endif
#endif
