/*
 * The changes of the few signals that matter. The VCD is read once, and they are kept in a
 * temporary file, which every later pass replays.
 */
#ifndef WLY_IMPORT_VCD_CHANGES_H
#define WLY_IMPORT_VCD_CHANGES_H

#include "import/vcd/design.h"
#include "stream/source.h"

/* Of a wider signal, the lowest 64 bits are kept. A bit that is x or z counts as 0. */
struct wly_vcd_signal {
    uint64_t value, previous;
    uint64_t changed_in; /* the step of the latest change; steps count from 1 */
    bool is_known, was_known;

    /* Over the whole file. A rise is from 0 to 1. */
    uint64_t shape;       /* a hash of its changes, the same for copies of one wire */
    uint64_t *bit_shapes; /* the same for each bit, if set before the scan; owned */
    uint64_t ever_set, ever_clear;
    uint64_t change_count, rise_count;
    uint64_t first_rise, last_rise, least_interval, most_interval, interval_divisor;
};

struct wly_vcd_changes {
    WLY_ARRAY(struct wly_vcd_signal) signals;
    struct wly_map by_code;
    uint32_t *by_short_code; /* numbers plus 1 */
    int file;                /* -1 until the scan */
    uint64_t file_bytes;

    /* A replay. */
    struct wly_bytes buffer;
    size_t used_bytes;
    uint64_t read_bytes;
    uint64_t step, time;
    WLY_ARRAY(uint32_t) changed; /* in this step */
};

/* The signal's number. Only before the scan. */
uint32_t wly_vcd_want(struct wly_vcd_changes *changes, const struct wly_vcd_variable *variable);

/* Reads what follows the header. Returns 0, or -1 with the tokens' error. */
int wly_vcd_scan(struct wly_vcd_changes *changes, const struct wly_vcd_design *design,
                 struct wly_tokens *tokens, struct wly_source *source);

void wly_vcd_replay_begin(struct wly_vcd_changes *changes);

/* Makes all changes of the next time. Returns 1, 0 at the end, or -1. */
int wly_vcd_replay_step(struct wly_vcd_changes *changes, struct whylate_error *error);

void wly_vcd_changes_free(struct wly_vcd_changes *changes);

/* What a flip-flop samples: the value just before this step. */
static inline uint64_t wly_vcd_before(const struct wly_vcd_changes *changes, uint32_t number)
{
    const struct wly_vcd_signal *signal = &changes->signals.items[number];
    return signal->changed_in == changes->step ? signal->previous : signal->value;
}

static inline bool wly_vcd_was_known(const struct wly_vcd_changes *changes, uint32_t number)
{
    const struct wly_vcd_signal *signal = &changes->signals.items[number];
    return signal->changed_in == changes->step ? signal->was_known : signal->is_known;
}

static inline bool wly_vcd_has_risen(const struct wly_vcd_changes *changes, uint32_t number)
{
    const struct wly_vcd_signal *signal = &changes->signals.items[number];
    return signal->changed_in == changes->step && signal->value == 1 && signal->previous == 0 &&
           signal->was_known;
}

#endif
