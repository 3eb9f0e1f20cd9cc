/* A scenario's values, as the model reads them. docs/nr-scenarios.md describes each key. */
#ifndef WHYLATE_NR_CONFIG_H
#define WHYLATE_NR_CONFIG_H

#include <whylate/nr.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NR_MAX_CLASSES 16
#define NR_MAX_PRIORITY 255

enum {
    NR_UNSET = -1, /* of an optional integer or switch; an optional real is NaN */
    NR_MAX_CELLS = 7,
    NR_MAX_HARQ = 32,
    NR_MAX_UES = 4096,
    NR_MAX_FRAME_BYTES = 1 << 30,
    NR_MAX_TRAFFIC_MODELS = 64,
};

/* Each list is in the order of its key's choices in keys.c. */
enum {
    NR_TDD,
    NR_FDD
};
enum {
    NR_PROACTIVE_OFF,
    NR_PROACTIVE_EVERY_SLOT,
    NR_PROACTIVE_PER_PERIOD
};
enum {
    NR_COMBINE_CHASE,
    NR_COMBINE_NONE,
    NR_COMBINE_REDUNDANCY
};
enum {
    NR_RLC_AM,
    NR_RLC_UM
};
enum {
    NR_DISCARD_PURGE,
    NR_DISCARD_NONE,
    NR_DISCARD_AT_ARRIVAL
};
enum {
    NR_EESM,
    NR_MEAN_DB
};
enum {
    NR_CQI_MCS,
    NR_CQI_38214
};
enum {
    NR_PF,
    NR_PF_WIDEBAND,
    NR_MAX_CI,
    NR_ROUND_ROBIN,
    NR_QOS
};
enum {
    NR_SUBBAND,
    NR_WIDEBAND
};
enum {
    NR_POWER_ALLOCATED,
    NR_POWER_WHOLE_BAND
};
enum {
    NR_TPC_ACCUMULATE,
    NR_TPC_ABSOLUTE
};
enum {
    NR_NOISE_FIXED,
    NR_NOISE_THERMAL
};
enum {
    NR_CARRY,
    NR_FLUSH
};
enum {
    NR_START_CONNECTED,
    NR_START_IDLE
};
enum {
    NR_WAKE_ON_SR,
    NR_WAKE_ON_DURATION
};
enum {
    NR_SIMD_AUTO,
    NR_SIMD_SCALAR,
    NR_SIMD_128,
    NR_SIMD_AVX2,
    NR_SIMD_AVX512
};
enum {
    NR_RECORDS_AUTO,
    NR_RECORDS_PLAIN,
    NR_RECORDS_PACKED
};
enum {
    NR_PERIODIC,
    NR_POISSON,
    NR_BURSTY,
    NR_VIDEO,
    NR_EVENT
};
enum {
    NR_PHASE_RANDOM,
    NR_PHASE_ALIGNED
};
enum {
    NR_GRANTS_LUMPED,
    NR_GRANTS_BSR
};
enum {
    NR_PF_BY_SLOT,
    NR_PF_BY_RBG
};
enum {
    NR_IDLE_DECAYS,
    NR_IDLE_FREEZES
};
enum {
    NR_RETX_OFDMA,
    NR_RETX_TDMA
};
enum {
    NR_AMC_CURRENT,
    NR_AMC_PREVIOUS
};
enum {
    NR_TBS_38214,
    NR_TBS_LENA
};
enum {
    NR_BLER_PDSCH,
    NR_BLER_LENA
};
enum {
    NR_LAYOUT_CUSTOM,
    NR_LAYOUT_HEX,
    NR_LAYOUT_GRID
};
enum {
    NR_FIFO,
    NR_PROCESSOR_SHARING
};
enum {
    NR_SERVICE_FIXED,
    NR_SERVICE_EXPONENTIAL
};
enum {
    NR_RETURN_INSTANT,
    NR_RETURN_DELAY,
    NR_RETURN_DOWNLINK
};
enum {
    NR_PLACED_RANDOM,
    NR_PLACED_FIXED
};
enum {
    NR_REGION_AUTO,
    NR_REGION_ARENA,
    NR_REGION_CELL
};
enum {
    NR_STATIC,
    NR_RANDOM_WAYPOINT
};

/* A list of numbers; a list of pairs is stored flat. */
struct nr_list {
    double *values;
    int count;
};

struct nr_traffic_config {
    int model;
    int dir;
    int bytes;
    double period_ms;
    double offset_ms;
    double jitter_ms;
    double rate_hz;
    double on_ms;
    double off_ms;
    double deadline_ms;
    struct nr_list ues;
    int phase, burst_size, tag, priority, max_msgs_per_step;
    double fps, mean_frame_bytes;
    struct nr_list gop, on_off;
    char *trigger;
};

struct nr_traffic_list {
    struct nr_traffic_config each[NR_MAX_TRAFFIC_MODELS];
    int count;
};

/* These three are sections: maps of keys of their own, which begin with whether they were given. */
struct nr_edge_config {
    bool on;
    int servers_per_env, discipline, service_dist, queue_cap;
    struct nr_list service_ms;
    double deadline_ms;
    int return_path, cmd_bytes, ret_inflight;
    double ret_fixed_ms, ret_jitter_ms, ret_rate_eta, ret_share, ret_snr_offset_db;
};

struct nr_energy_config {
    bool on;
    double tx_power_dbm, pa_efficiency, tx_circuit_w, rx_power_w, idle_power_w, drx_sleep_power_w;
    double msg_energy_j, battery_j, low_battery_frac;
    struct nr_list initial_soc;
};

struct nr_background_config {
    bool on;
    int n_background, placement, region, mobility;
    struct nr_list positions_m, arena_m;
    double cell_radius_m, speed_mps, dl_load_frac;
    struct nr_traffic_list traffic, dl_traffic;
};

/* Timings that a preset gives in milliseconds or in uplink slots. Until its key is set, each
 * follows mu and tdd_pattern. 0 where there is none. */
struct nr_preset_timing {
    int sr_period_ms, sr_grant_delay_ul_slots, ul_harq_rtt_ul_slots;
};

struct whylate_nr_scenario {
    /* The run */
    uint64_t seed;
    int envs, ues, steps, threads, simd, message_bytes;
    int max_events, trace_records;
    struct nr_list snr_db, positions_m, velocities_mps;
    double drop_radius_m;
    int background_ues, background_bytes;
    double background_kbps;
    struct nr_list background_snr_db;
    struct nr_traffic_list traffic;
    struct nr_background_config background;
    struct nr_edge_config edge;
    struct nr_energy_config energy;
    struct nr_preset_timing preset;

    /* Carrier and timing */
    int mu, bandwidth_mhz, rbg_config, n_prb, rbg_size;
    int duplex, special_dl_data, special_ul_data;
    char *tdd_pattern;
    struct nr_list special_split;
    int dl_ctrl_symbols, ul_data_symbols, dmrs_re_per_prb, overhead_re_per_prb;
    int k1, k2, gnb_proc_slots, sr_period_slots, cqi_period_slots;
    int sr_grant_delay_slots, ul_harq_rtt_slots;
    int ul_mini_slot_symbols, mini_slot_dl;

    /* Grants, HARQ, RLC, link adaptation and scheduling */
    int ul_grant_model, proactive_grant;
    int sr_boot_slots, sr_boot_bytes, bsr_delay_slots, bsr_hdr_bytes, bsr_est_hdr_bytes;
    int rlc_tail_bytes;
    double rlc_tail_timer_ms;
    int n_harq, max_harq_tx, harq_combining, harq_fail, rlc_retx_slots, discard;
    int mcs_table, eff_sinr, bler_source, tbs_mode, ul_mcs_max, dl_mcs_max, cqi_table;
    char *bler_table;
    double bler_target;
    int olla;
    double olla_up_db;
    int scheduler, pf_metric, retx_priority;
    double pf_window;
    int pf_update, pf_avg_idle, ul_retx_sched, ul_amc_alloc, lena_ref_sc_per_rb;
    int qos_classes;
    struct nr_list qos_priority, qos_pdb_ms;
    double qos_gamma;

    /* Power and noise */
    int snr_ref_prbs, ul_power, phr_cap;
    double phr_min_db, ue_tx_dbm;
    int ul_pc;
    double ul_pc_p0_dbm, ul_pc_alpha;
    int ul_tpc, ul_tpc_mode, ul_tpc_delay_slots;
    double ul_tpc_range_db, ul_tpc_target_db;
    struct nr_list ul_tpc_steps_db;
    int noise_model;
    double ni_fixed_dbm, gnb_nf_db, ue_nf_db, gnb_tx_dbm, dl_snr_offset_db;

    /* Channel and cells */
    int channel, shadow_modes, fading;
    double pl_const_db, pathloss_exp, shadow_sigma_db, shadow_dcorr_m, carrier_ghz;
    double fading_rho_per_ms, ue_speed_mps;
    int n_cells, ul_interference, dl_interference;
    int cell_layout;
    double cell_isd_m, cell_arena_m, li_alpha;
    struct nr_list cell_center_m, cell_positions_m;

    /* Mobility and access */
    double a3_offset_db, a3_hyst_db, a3_ttt_ms, ho_interruption_ms, a3_min_target_rsrp_dbm;
    int ho_rlc, rlf, n310, n311, rlf_rlc;
    double rlf_qout_db, rlf_qin_db, t310_ms, t311_ms, reest_delay_ms;
    int rach, rach_occasion_slots, rach_preambles, rach_rar_window_slots, rach_msg3_slots;
    int rach_max_attempts, rach_initial;
    double rach_backoff_ms, rach_release_after_ms;
    int drx, drx_short_cycles, drx_ul_wake;
    double drx_inactivity_ms, drx_cycle_ms, drx_on_ms, drx_short_cycle_ms, drx_start_offset_ms;

    /* Application */
    int ul, dl, frame_buffer, timeout_steps;
    double control_step_ms, proc_offset_ms;
    struct nr_list msg_sizes;
    int tb_overhead_bytes, pkt_payload_bytes, pkt_overhead_bytes;
};

/* Of both kinds: those of background_ues, and those of the section. */
static inline int nr_background_ues(const struct whylate_nr_scenario *scenario)
{
    return scenario->background_ues + scenario->background.n_background * scenario->n_cells;
}

struct whylate_nr_scenario *wly_nr_scenario_copy(const struct whylate_nr_scenario *scenario);

/* Fails unless the keys agree with each other. Fills in `ues` if it was left to follow from them.
 */
int wly_nr_scenario_check(struct whylate_nr_scenario *scenario, struct whylate_error *error);

/* The part of that for traffic models, in traffic_check.c. */
int wly_nr_traffic_check(const struct whylate_nr_scenario *scenario, struct whylate_error *error);

#endif
