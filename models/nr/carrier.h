/* What follows from a scenario and never changes: the grid, the slot pattern, look-up tables. */
#ifndef WHYLATE_NR_CARRIER_H
#define WHYLATE_NR_CARRIER_H

#include "config.h"
#include "nr_trace/vocabulary.h"
#include "phy.h"

#include <math.h>

enum {
    NR_DIRECTIONS = 2,
    NR_MAX_TPC_STEPS = 16,
    NR_MAX_OCCASIONS = 7,
    NR_REPORT_LEVELS = 62
};

/* The tables for data slots of one direction and one length. */
struct nr_slot_format {
    float bytes_per_bit[NR_MAX_RBGS]; /* an RBG's bytes at one bit per resource element */
    struct nr_block blocks[NR_MAX_PRBS + 1][NR_MAX_MCS];
    float needed_db[NR_MAX_PRBS + 1][NR_MCS_SLOTS];
};

/* One chance to send in a data slot: the whole slot, or a mini-slot. */
struct nr_occasion {
    const struct nr_slot_format *format;
    int symbols;
    double share;   /* of the slot's data symbols */
    int64_t end_ns; /* from the start of the slot */
    bool is_first, is_last;
};

/* What one slot offers. */
struct nr_slot {
    int64_t number;
    const struct nr_occasion *data[NR_DIRECTIONS]; /* the first; NULL without data that way */
    int64_t dl_feedback_slot;                      /* when a DL process is ready again */
    bool sr, cqi, rach, proactive;
};

struct nr_link_tables {
    struct nr_betas betas;            /* its count is the number of allowed MCSs */
    float efficiency[NR_LOOKUP_SIZE]; /* bits per resource element at a scheduler SINR */
    float backoff_db[NR_MAX_RBGS];    /* of a grant of that RBG alone, without power control */
    struct nr_slot_format *formats[NR_SYMBOLS_PER_SLOT + 1]; /* by symbols; NULL if unused */
    struct nr_occasion full[NR_MAX_OCCASIONS], special[NR_MAX_OCCASIONS];
};

struct nr_carrier {
    int64_t slot_ns;
    int slots_per_step;
    double steps_per_slot;
    int prbs, rbgs, stride;
    int rbg_prbs[NR_MAX_RBGS];
    float rbg_share[NR_MAX_RBGS];     /* of the carrier's PRBs */
    float spread_db[NR_MAX_PRBS + 1]; /* the UL power lost by spreading it over that many PRBs */
    int pattern_length;

    struct nr_curves *curves;
    float threshold_db[NR_MCS_SLOTS];
    float bits_per_element[NR_MCS_SLOTS];
    float reported_db[NR_LOOKUP_SIZE]; /* what the gNB takes a DL SINR for after a CQI report */
    struct nr_link_tables links[NR_DIRECTIONS];

    /* Defaults resolved, and times in slots. */
    bool active[NR_DIRECTIONS], interference[NR_DIRECTIONS];
    bool power_control, wideband, access, pf_by_rbg, metered;
    int sr_delay_slots, ul_rtt_slots, tpc_delay_slots;
    float tpc_target_db, tpc_steps_db[NR_MAX_TPC_STEPS];
    int tpc_step_count;
    float olla_up_db, olla_down_db, pf_weight;
    float snr_at_no_loss_db[NR_DIRECTIONS];
    double rho_per_slot;
    int64_t proc_offset_ns;
    int64_t ttt_slots, interruption_slots, t310_slots, t311_slots, reestablish_slots;
    int64_t backoff_slots, release_slots;
    int64_t inactivity_slots, cycle_slots, on_slots, short_cycle_slots, drx_offset_slots;
    int64_t tail_slots;
    int32_t report_levels_bytes[NR_REPORT_LEVELS];
    double cell_m[NR_MAX_CELLS][2];
};

/* The scenario must have passed wly_nr_scenario_check. Frees with wly_nr_carrier_release. */
int wly_nr_carrier_init(struct nr_carrier *carrier, const struct whylate_nr_scenario *scenario,
                        struct whylate_error *error);
void wly_nr_carrier_release(struct nr_carrier *carrier);

struct nr_slot wly_nr_slot(const struct nr_carrier *carrier,
                           const struct whylate_nr_scenario *scenario, int64_t number);

/* For checking a scenario. The first is 0 for a bandwidth that the numerology lacks. */
int wly_nr_prbs(const struct whylate_nr_scenario *scenario);
int wly_nr_rbg_size(const struct whylate_nr_scenario *scenario);
int wly_nr_cell_layout(const struct whylate_nr_scenario *scenario);
/* Gives the symbols of each occasion of a slot with that many for data, and returns their number.
 */
int wly_nr_split_slot(const struct whylate_nr_scenario *scenario, int direction, int symbols,
                      int lengths[NR_MAX_OCCASIONS]);
int wly_nr_data_symbols(const struct whylate_nr_scenario *scenario, char letter, int direction);
bool wly_nr_carries_control(const struct whylate_nr_scenario *scenario, char letter);

static inline int nr_lookup_index(float sinr_db)
{
    float steps = (sinr_db + (0.0001F - NR_LOOKUP_FLOOR_DB)) * NR_LOOKUP_STEPS_PER_DB;
    steps = steps > 0 ? steps : 0;
    return steps < NR_LOOKUP_SIZE - 1 ? (int)steps : NR_LOOKUP_SIZE - 1;
}

#endif
