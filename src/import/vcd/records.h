/* The events and streams of a waveform's channels, and their records. */
#ifndef WLY_IMPORT_VCD_RECORDS_H
#define WLY_IMPORT_VCD_RECORDS_H

#include "base/waits.h"
#include "import/vcd/waveform.h"

enum wly_vcd_event {
    WLY_VCD_VALID,
    WLY_VCD_TRANSFER,
    WLY_VCD_WITHDRAWN,
    WLY_VCD_BEAT_VALID, /* within a burst, or of a response that has no request */
    WLY_VCD_BEAT_TRANSFER,
    WLY_VCD_EVENT_COUNT
};

struct wly_vcd_voice {
    uint32_t events[WLY_VCD_EVENT_COUNT];
    uint32_t senders_stream, receivers_stream;
};

/* An edge of a channel's clock. */
struct wly_vcd_edge {
    uint64_t time, ns, ticks;
};

struct wly_vcd_wait {
    uint64_t message; /* 0 if it has none */
    enum wly_wait_cause cause;
    uint64_t since_ticks, until_ticks;
    uint64_t link, on;
    uint64_t behind; /* for `queued` */
    bool is_open;
};

struct wly_vcd_records {
    const struct wly_waveform *waveform;
    struct wly_vcd_voice *voices; /* for each channel */
    uint32_t waits[2][WLY_WAIT_CAUSE_COUNT];
    uint32_t write_data, reset;
};

void wly_vcd_declare(struct wly_vcd_records *records, const struct wly_waveform *waveform);

uint64_t wly_vcd_ns(const struct wly_waveform *waveform, uint64_t time);

/* Of the clock's first edge at or after `time`, or of its grid. */
uint64_t wly_vcd_ticks(const struct wly_waveform *waveform, uint32_t clock, uint64_t time);

/* `stall_cycles` is for a transfer. */
void wly_vcd_push(const struct wly_vcd_records *records, uint32_t channel, enum wly_vcd_event event,
                  struct wly_vcd_edge edge, uint64_t message, uint64_t stall_cycles);

void wly_vcd_push_wait(const struct wly_vcd_records *records, uint32_t stream,
                       struct wly_vcd_edge edge, const struct wly_vcd_wait *wait);

/* For an event without fields. */
void wly_vcd_push_plain(const struct wly_vcd_records *records, uint32_t stream, uint32_t event,
                        struct wly_vcd_edge edge, uint64_t message);

#endif
