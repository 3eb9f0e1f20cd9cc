/* isaac-net's presets. Those that match 5G-LENA lack only its block error curves, which are GPL. */
#include "keys.h"

#include <math.h>
#include <string.h>

const char *const wly_nr_preset_names[] = {"multicell",       "lena_like",     "lena_match",
                                           "lena_validation", "lena_match_v2", "lena_validation_v2",
                                           "srsran_like",     "oai_like",      NULL};

#define LOADED_CELL_SWITCHES                                                              \
    "{pf_update: rbg, pf_avg_idle: freeze, ul_retx_sched: tdma, ul_amc_alloc: previous, " \
    "ul_grant_model: bsr, tb_overhead_bytes: 8}"

const struct nr_preset wly_nr_presets[] = {
    {.yaml = "{n_cells: 3, noise_model: thermal, ul_pc: true, n_prb: 50, rbg_size: 10, "
             "dmrs_re_per_prb: 0, n_harq: 1, sr_grant_delay_slots: 10, ul_harq_rtt_slots: 20, "
             "eff_sinr: mean_db, cell_layout: hex}"},
    {.yaml = "{n_prb: 50, rbg_size: 10, ul_data_symbols: 13, dmrs_re_per_prb: 0, harq_fail: drop, "
             "olla: false, phr_cap: false, pf_metric: wideband, tbs_mode: lena, "
             "harq_combining: ir_lena, discard: pdcp_arrival, noise_model: thermal, "
             "gnb_nf_db: 18.44, tb_overhead_bytes: 6, pkt_overhead_bytes: 50, frame_buffer: 64}"},
    {.base = "lena_like", .yaml = "{}"},
    {.base = "lena_like",
     .yaml = "{fading: false, ul_power: whole_band, gnb_nf_db: 6.99697, frame_buffer: 128, "
             "sr_grant_delay_slots: 40}"},
    {.base = "lena_match", .yaml = LOADED_CELL_SWITCHES},
    {.base = "lena_validation", .yaml = LOADED_CELL_SWITCHES},
    {.yaml = "{bler_target: 0.005, ul_mcs_max: 15, proc_offset_ms: 2.5}", .timing = {20, 1, 4}},
    {.base = "srsran_like",
     .yaml = "{proc_offset_ms: 2.25, proactive_grant: per_period}",
     .timing = {20, 10, 4}},
};

void wly_nr_follow_preset_timing(struct whylate_nr_scenario *scenario)
{
    const struct nr_preset_timing *timing = &scenario->preset;
    double ul_slots = 0;
    for (const char *letter = scenario->tdd_pattern; *letter != '\0'; letter++) {
        ul_slots += *letter == 'U' || *letter == 'u';
    }
    double spacing_slots =
        scenario->duplex == NR_FDD
            ? 1
            : fmin((double)strlen(scenario->tdd_pattern) / fmax(ul_slots, 1), 1000);
    if (timing->sr_period_ms > 0) {
        scenario->sr_period_slots = timing->sr_period_ms << scenario->mu;
    }
    if (timing->sr_grant_delay_ul_slots > 0) {
        scenario->sr_grant_delay_slots =
            (int)lrint(timing->sr_grant_delay_ul_slots * spacing_slots);
    }
    if (timing->ul_harq_rtt_ul_slots > 0) {
        scenario->ul_harq_rtt_slots = (int)lrint(timing->ul_harq_rtt_ul_slots * spacing_slots);
    }
}
