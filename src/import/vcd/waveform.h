/*
 * A waveform's handshakes. docs/waveforms.md gives the rules.
 *
 * A *pair* is a valid and a ready as one scope names them. One wire is usually dumped in each scope
 * that it passes, so a *channel* is all the pairs that are the same two wires.
 *
 *     header ─► pairs.c, pairing.c ─► scan ─► channels.c ─► clocks.c ─► units.c ─► sampler.c
 */
#ifndef WLY_IMPORT_VCD_WAVEFORM_H
#define WLY_IMPORT_VCD_WAVEFORM_H

#include "import/vcd/changes.h"

#define WLY_VCD_MAX_PAIRS (1U << 20)
#define WLY_VCD_MAX_CHANNELS 8000U
#define WLY_VCD_MAX_FOLLOWED 64 /* channels that one message passes */

enum wly_axi_part {
    WLY_NOT_AXI,
    WLY_AXI_AR,
    WLY_AXI_R,
    WLY_AXI_AW,
    WLY_AXI_W,
    WLY_AXI_B,
    WLY_AXI_PARTS
};

enum wly_direction {
    WLY_UNDIRECTED,
    WLY_INWARD,
    WLY_OUTWARD
};

/* Some bits of a signal. */
struct wly_vcd_bits {
    uint32_t signal; /* WLY_VCD_NONE if there is none */
    uint8_t shift, width;
    bool is_inverted;
};

#define WLY_VCD_NO_BITS ((struct wly_vcd_bits){.signal = WLY_VCD_NONE})

struct wly_vcd_pair {
    const char *name;
    uint32_t scope;
    struct wly_vcd_bits valid, ready, id, last, data, reset;
    struct wly_vcd_bits payload;     /* tells where a transfer went; `data` is what is shown */
    struct wly_vcd_bits other_ready; /* another reading of the names */
    const char *data_name;
    enum wly_axi_part part;
    const char *bus;  /* what the five parts of an AXI bus share */
    uint32_t request; /* the pair that this one answers; for W, its AW */
    uint32_t module;  /* the scope, or the one around its bundle */
    const char *unit; /* the module's path, or that of a part of it that the names suggest */
    const char *module_unit;
    enum wly_direction direction; /* as seen by that unit */
    uint32_t channel;

    /* From the user's file. */
    bool is_given;
    uint32_t clock;
    const char *sender, *receiver;
};

static inline struct wly_vcd_pair wly_vcd_empty_pair(void)
{
    const struct wly_vcd_bits none = WLY_VCD_NO_BITS;
    return (struct wly_vcd_pair){.valid = none,
                                 .ready = none,
                                 .id = none,
                                 .last = none,
                                 .data = none,
                                 .reset = none,
                                 .payload = none,
                                 .other_ready = none,
                                 .request = WLY_VCD_NONE,
                                 .channel = WLY_VCD_NONE,
                                 .clock = WLY_VCD_NONE};
}

struct wly_vcd_clock {
    uint32_t signal;
    const char *name;
    uint64_t period; /* in time steps; 1 if its edges lie on no grid */
    bool is_regular;
};

struct wly_vcd_channel {
    struct wly_vcd_pair pair; /* the outermost, with what the others add to it */
    WLY_ARRAY(uint32_t) pairs;
    uint32_t clock;
    uint32_t request, response; /* channels, or WLY_VCD_NONE */
    uint32_t depth;             /* how many channels a message has passed before */
    const char *sender, *receiver;
    WLY_ARRAY(uint32_t) onward; /* the receiver's outputs that could hold it up */
};

/* Whether its transfers carry on the messages of another channel. */
static inline bool wly_vcd_answers(const struct wly_vcd_channel *channel)
{
    return channel->request != WLY_VCD_NONE && channel->pair.part != WLY_AXI_W;
}

struct wly_waveform {
    struct wly_source *source;
    struct wly_vcd_design design;
    struct wly_vcd_changes changes;
    struct wly_names texts;
    WLY_ARRAY(struct wly_vcd_pair) pairs;
    WLY_ARRAY(uint32_t) clock_variables; /* that may be clocks */
    bool clocks_are_named;
    WLY_ARRAY(struct wly_vcd_channel) channels;
    WLY_ARRAY(struct wly_vcd_clock) clocks;
};

/* Keeps the text for as long as the waveform, so that equal texts are one pointer, and frees it. */
const char *wly_waveform_keep(struct wly_waveform *waveform, char *text);

/* Before the scan. The first returns whether to find pairs by name too, or -1. */
int wly_vcd_load_pairing(struct wly_waveform *waveform, const char *path,
                         struct whylate_error *error);
int wly_vcd_find_pairs(struct wly_waveform *waveform, struct whylate_error *error);
void wly_vcd_find_clocks(struct wly_waveform *waveform);

/* After it, in this order. Those that return a number give 0 or -1. */
int wly_vcd_make_channels(struct wly_waveform *waveform, struct whylate_error *error);
int wly_vcd_assign_clocks(struct wly_waveform *waveform, struct whylate_error *error);
void wly_vcd_assign_units(struct wly_waveform *waveform);

static inline uint64_t wly_vcd_cut(struct wly_vcd_bits bits, uint64_t value)
{
    return ((bits.is_inverted ? ~value : value) >> bits.shift) & (UINT64_MAX >> (64 - bits.width));
}

/* Just before this step. An unknown bit is 0 even when it is inverted. */
static inline uint64_t wly_vcd_sample(const struct wly_vcd_changes *changes,
                                      struct wly_vcd_bits bits, uint64_t if_absent)
{
    if (bits.signal == WLY_VCD_NONE) {
        return if_absent;
    }
    return bits.is_inverted && !wly_vcd_was_known(changes, bits.signal)
               ? 0
               : wly_vcd_cut(bits, wly_vcd_before(changes, bits.signal));
}

/* For each signal, the channels that it concerns. */
struct wly_vcd_watchers {
    WLY_ARRAY(uint32_t) channels;
};

void wly_vcd_watch(struct wly_vcd_watchers *watchers, uint32_t signal, uint32_t channel);
void wly_vcd_watchers_free(struct wly_vcd_watchers *watchers, size_t signal_count);

#endif
