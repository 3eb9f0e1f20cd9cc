/* The inline part of a stamp. Include <whylate/record.h> or <whylate/stream.h>, not this file.
 *
 * Programs compile these layouts in, so they are part of the binary interface. The common case is
 * here; every rare one (a full block, no ring yet, text, a signal handler) goes to a slow path. */
#ifndef WHYLATE_DETAIL_WRITE_H
#define WHYLATE_DETAIL_WRITE_H

#include <whylate/event.h>

#ifdef __cplusplus
extern "C" {
#define WHYLATE_CAST_(type, value) static_cast<type>(value)
#else
#define WHYLATE_CAST_(type, value) ((type)(value))
#endif

#define WHYLATE_INLINE_ static inline __attribute__((always_inline))
#define WHYLATE_LIKELY_(condition) __builtin_expect(!!(condition), 1)
#define WHYLATE_UNLIKELY_(condition) __builtin_expect(!!(condition), 0)
#define WHYLATE_UNROLL_ _Pragma("GCC unroll 33")

/* A gate is one byte for each event, in shared memory so that it can be switched from outside. */
#define WHYLATE_GATE_ON 0x01U        /* alone, it admits the inline path */
#define WHYLATE_GATE_SLOW 0x02U      /* text fields, or no usable cycle counter */
#define WHYLATE_GATE_FILTERED 0x04U  /* only chosen ids are recorded */
#define WHYLATE_GATE_UNDEFINED 0x80U /* it has not run yet, or a counter has selected its name */

/* A record is 64-bit words: header, time, id, then one for each field. */
#define WHYLATE_RECORD_HEAD_WORDS 3U
#define WHYLATE_HEADER_WORDS_SHIFT 16
#define WHYLATE_HEADER_GIVEN_TIME (UINT64_C(1) << 32) /* the caller's time, not a counter read */
#define WHYLATE_FILL_ONE_RECORD (UINT64_C(1) << 32)
#define WHYLATE_PREFETCHED_WORDS 256
#define WHYLATE_LINE_WORDS 8L

/* An event as one recorder knows it. */
struct whylate_probe {
    const uint8_t *gate;
    uint64_t header;
    const struct whylate_event *event; /* a macro's */
    uint64_t text_fields;              /* a bit for each */
};

struct whylate_writer {
    uint64_t fill;   /* records << 32 | words, in the current block */
    uint64_t *block; /* word 0 is the published copy of `fill` */
    uint64_t calibrate_at_ticks;
    uint32_t limit_words; /* 0 without a ring */
    uint8_t busy;         /* inside a stamp */
    uint8_t deferred;     /* a signal handler stamped meanwhile */
    uint64_t current_id;
    void *ring;
};

/* An executable brings its own, which the library then uses too. A stamp so finds it without
 * looking up its place, which would be one more cache miss to wait for. */
#if defined(__PIE__) || !defined(__PIC__)
__attribute__((weak, visibility("default"), tls_model("local-exec")))
#else
extern __attribute__((tls_model("initial-exec")))
#endif
__thread struct whylate_writer whylate_thread_writer;

extern uint8_t whylate_undefined_gate; /* 0 while recording is off, and no counter listens */

/* A macro keeps its event's number in a site of two bytes, so that those of a function share a
 * cache line. The gate of WHYLATE_UNDEFINED_SITE says WHYLATE_GATE_UNDEFINED, or that all is off.
 */
#define WHYLATE_UNDEFINED_SITE (-1)
extern const uint8_t *whylate_gates_by_site;

/* Where the gates are mapped if they can be. The linker puts it among a program's own variables, so
 * a probe can begin to fetch its gate before it has learnt where that is. */
extern uint8_t whylate_gate_pages[5 * 4096];
#define WHYLATE_FIRST_GATE_OFFSET 448

unsigned whylate_site_resolve(struct whylate_probe *probe, int16_t *site);
unsigned whylate_probe_resolve(struct whylate_probe *probe);
void whylate_stamp_slow(const struct whylate_probe *probe, uint64_t flags, uint64_t time,
                        uint64_t id, const uint64_t *values);
void whylate_flush_deferred(void);

/* Ordered as in clock_gettime(). A bare read runs ahead of a load that misses the cache, and a
 * message would then be received before it was sent. */
WHYLATE_INLINE_ uint64_t whylate_counter_read(void)
{
#if defined(__x86_64__)
    uint64_t low, high;
    __asm__ __volatile__("rdtscp" : "=a"(low), "=d"(high) : : "rcx", "memory");
    return high << 32 | low;
#elif defined(__aarch64__)
    uint64_t ticks;
    __asm__ __volatile__("isb\n\tmrs %0, cntvct_el0" : "=r"(ticks) : : "memory");
    return ticks;
#else
#error "whylate runs on x86-64 and AArch64; build with -DWHYLATE_DISABLE elsewhere"
#endif
}

WHYLATE_INLINE_ uint64_t whylate_word_of_f64(double value)
{
    uint64_t word;
    __builtin_memcpy(&word, &value, sizeof word);
    return word;
}

/* The text is copied during the stamp. NULL is empty text. */
WHYLATE_INLINE_ uint64_t whylate_word_of_text(const char *text)
{
    uint64_t word;
    __builtin_memcpy(&word, &text, sizeof word);
    return word;
}

/* Acquire: whoever sees a probe's gate must also see its header. */
WHYLATE_INLINE_ unsigned whylate_gate_of(const struct whylate_probe *probe)
{
    return __atomic_load_n(__atomic_load_n(&probe->gate, __ATOMIC_ACQUIRE), __ATOMIC_RELAXED);
}

/* The same for a probe that begins at whylate_undefined_gate, and is defined when it first runs. */
WHYLATE_INLINE_ unsigned whylate_resolved_gate_of(struct whylate_probe *probe)
{
    unsigned gate = whylate_gate_of(probe);
    return WHYLATE_UNLIKELY_(gate & WHYLATE_GATE_UNDEFINED) ? whylate_probe_resolve(probe) : gate;
}

WHYLATE_INLINE_ int whylate_writer_has_room(const struct whylate_writer *writer, unsigned count)
{
    uint32_t used_words = WHYLATE_CAST_(uint32_t, writer->fill);
    return used_words + WHYLATE_RECORD_HEAD_WORDS + count <= writer->limit_words;
}

WHYLATE_INLINE_ void whylate_prefetch(const uint64_t *word)
{
#if defined(__x86_64__)
    /* The builtin would prefetch for reading, unless built for a particular processor. */
    __asm__ __volatile__("prefetchw %0" : : "m"(*word));
#else
    __builtin_prefetch(word, 1);
#endif
}

/* The collector's core read that part of the ring last, and is slow to give it up. */
WHYLATE_INLINE_ void whylate_prefetch_ring(const uint64_t *record)
{
    whylate_prefetch(&record[WHYLATE_PREFETCHED_WORDS]);
}

/* Stores all of the next record but its time; the caller has checked for room. The stores are
 * atomic because a reader may be copying the block while it is overwritten; the reader notices that
 * and discards its copy. */
WHYLATE_INLINE_ void whylate_record_fill(uint64_t *record, uint64_t header, uint64_t id,
                                         const uint64_t *values, unsigned count)
{
    __atomic_store_n(&record[0], header, __ATOMIC_RELAXED);
    __atomic_store_n(&record[2], id, __ATOMIC_RELAXED);
    WHYLATE_UNROLL_
    for (unsigned i = 0; i < count; i++) {
        __atomic_store_n(&record[WHYLATE_RECORD_HEAD_WORDS + i], values[i], __ATOMIC_RELAXED);
    }
}

/* Release: the record's words must be seen before the fill that covers them. */
WHYLATE_INLINE_ void whylate_writer_publish(struct whylate_writer *writer, uint64_t *block,
                                            uint64_t fill)
{
    writer->fill = fill;
    __atomic_store_n(block, fill, __ATOMIC_RELEASE);
}

WHYLATE_INLINE_ void whylate_writer_put_unchecked(struct whylate_writer *writer, uint64_t header,
                                                  uint64_t time, uint64_t id,
                                                  const uint64_t *values, unsigned count)
{
    uint64_t *block = writer->block;
    uint64_t fill = writer->fill;
    uint64_t *record = block + WHYLATE_CAST_(uint32_t, fill);
    whylate_prefetch_ring(record);
    __atomic_store_n(&record[1], time, __ATOMIC_RELAXED);
    whylate_record_fill(record, header, id, values, count);
    whylate_writer_publish(writer, block,
                           fill + WHYLATE_FILL_ONE_RECORD + WHYLATE_RECORD_HEAD_WORDS + count);
}

/* The same with the counter's time. Returns 0, having stored nothing, if there is no room or the
 * clocks are due to be compared. The counter waits for all that comes before it, so it is read
 * first.
 */
WHYLATE_INLINE_ int whylate_writer_put_now(struct whylate_writer *writer, uint64_t header,
                                           uint64_t id, const uint64_t *values, unsigned count)
{
    uint64_t ticks = whylate_counter_read();
    if (WHYLATE_UNLIKELY_(!whylate_writer_has_room(writer, count) ||
                          ticks >= writer->calibrate_at_ticks)) {
        return 0;
    }
    uint64_t *block = writer->block;
    uint64_t fill = writer->fill;
    uint64_t *record = block + WHYLATE_CAST_(uint32_t, fill);
    /* The cache misses of the next few stamps begin here, together, where each would otherwise be
     * waited for by itself. */
    whylate_prefetch(record + WHYLATE_LINE_WORDS);
    whylate_prefetch(record + 2 * WHYLATE_LINE_WORDS);
    whylate_prefetch(record + 3 * WHYLATE_LINE_WORDS);
    whylate_record_fill(record, header, id, values, count);
    __atomic_store_n(&record[1], ticks, __ATOMIC_RELAXED);
    whylate_writer_publish(writer, block,
                           fill + WHYLATE_FILL_ONE_RECORD + WHYLATE_RECORD_HEAD_WORDS + count);
    return 1;
}

/* Volatile, since only this thread's signal handlers look. For an atomic, gcc would first load the
 * thread pointer, from one more cache line. */
#define WHYLATE_OWN_FLAG_(flag) (*WHYLATE_CAST_(volatile uint8_t *, &(flag)))

WHYLATE_INLINE_ void whylate_writer_set_busy(struct whylate_writer *writer, uint8_t busy)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    WHYLATE_OWN_FLAG_(writer->busy) = busy;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* Stamps into the calling thread's ring. `words` is the id and then `count` values. */
WHYLATE_INLINE_ void whylate_stamp_as(const struct whylate_probe *probe, uint64_t header,
                                      unsigned gate, uint64_t flags, uint64_t time,
                                      const uint64_t *words, unsigned count)
{
    struct whylate_writer *writer = &whylate_thread_writer;
    if (WHYLATE_LIKELY_(gate == WHYLATE_GATE_ON && !writer->busy)) {
        whylate_writer_set_busy(writer, 1);
        int is_stored = flags ? whylate_writer_has_room(writer, count)
                              : whylate_writer_put_now(writer, header, words[0], words + 1, count);
        if (flags && WHYLATE_LIKELY_(is_stored)) {
            whylate_writer_put_unchecked(writer, header | flags, time, words[0], words + 1, count);
        }
        whylate_writer_set_busy(writer, 0);
        if (WHYLATE_LIKELY_(is_stored)) {
            if (WHYLATE_UNLIKELY_(WHYLATE_OWN_FLAG_(writer->deferred))) {
                whylate_flush_deferred();
            }
            return;
        }
    }
    /* A copy, so that `words` can live in registers on the path above. */
    uint64_t values[WHYLATE_MAX_FIELDS];
    values[0] = 0;
    WHYLATE_UNROLL_
    for (unsigned i = 0; i < count; i++) {
        values[i] = words[1 + i];
    }
    whylate_stamp_slow(probe, flags, time, words[0], values);
}

WHYLATE_INLINE_ void whylate_stamp_inline(const struct whylate_probe *probe, unsigned gate,
                                          uint64_t flags, uint64_t time, const uint64_t *words,
                                          unsigned count)
{
    whylate_stamp_as(probe, __atomic_load_n(&probe->header, __ATOMIC_RELAXED), gate, flags, time,
                     words, count);
}

#ifdef __cplusplus
}
#endif
#endif
