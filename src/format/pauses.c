#include "format/pauses.h"

#include "format/columns.h"
#include "format/evidence.h"

/* Taking over an ended thread's ring is quicker than this, and may happen at any rate. */
#define LEAST_PAUSE_NS 20000U

static struct wly_encoder *start_stream(void)
{
    struct wly_encoder *encoder = wly_map_memory(sizeof *encoder);
    if (encoder) {
        /* Whoever saves the rings after a collector counts from 0 again, so is a later tenant. */
        encoder->head =
            (struct wly_records_head){.ring = WLY_PAUSES_RING,
                                      .tenant = (uint32_t)(wly_now_ns() / WLY_NS_PER_SECOND) + 1,
                                      .flags = WLY_RECORDS_KERNEL | WLY_RECORDS_EVIDENCE};
        strcpy(encoder->role, WLY_PAUSES_ROLE);
        wly_encoder_reset(encoder);
    }
    return encoder;
}

static void store(struct wly_drain *drain, struct wly_pause pause)
{
    drain->pauses = drain->pauses ? drain->pauses : start_stream();
    if (!drain->pauses) {
        return;
    }
    /* The texts are empty, and share the zero word behind the fields. */
    uint64_t values[WLY_EVIDENCE_FIELDS + 1] = {
        [WLY_EVIDENCE_PID] = drain->shared.area->process.pid,
        [WLY_EVIDENCE_SINCE_NS] = pause.since_ns,
        [WLY_EVIDENCE_NS] = pause.until_ns - pause.since_ns};
    for (unsigned field = WLY_EVIDENCE_NUMBERS; field < WLY_EVIDENCE_FIELDS; field++) {
        values[field] = (uint64_t)WLY_EVIDENCE_FIELDS * sizeof *values << 32;
    }
    if (!wly_encoder_has_room(&drain->pauses->cursor, WLY_EVIDENCE_FIELDS + 1)) {
        wly_pauses_flush(drain);
    }
    wly_encoder_put_unchecked(drain->pauses, &drain->pauses->cursor, WLY_SEEN_RECORDING, false,
                              pause.until_ns, pause.tid, values, WLY_EVIDENCE_FIELDS + 1);
}

void wly_pauses_take(struct wly_drain *drain, const struct wly_ring_header *header, uint64_t *taken)
{
    uint64_t count = __atomic_load_n(&header->pause_count, __ATOMIC_ACQUIRE);
    uint64_t number = count - *taken < WLY_KEPT_PAUSES ? *taken : count - WLY_KEPT_PAUSES + 1;
    for (; number != count; number++) {
        struct wly_pause pause = header->pauses[number % WLY_KEPT_PAUSES];
        /* The copy's loads must come before the load that vouches for them. */
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        pause.since_ns += drain->shift_ns;
        pause.until_ns += drain->shift_ns;
        if (__atomic_load_n(&header->pause_count, __ATOMIC_RELAXED) - number < WLY_KEPT_PAUSES &&
            pause.since_ns < pause.until_ns && pause.until_ns - pause.since_ns >= LEAST_PAUSE_NS &&
            pause.until_ns <= INT64_MAX) {
            store(drain, pause);
        }
    }
    *taken = count;
}

void wly_pauses_flush(struct wly_drain *drain)
{
    if (drain->pauses && drain->pauses->cursor.count) {
        wly_encoder_flush(drain->pauses, &drain->sink);
    }
}
