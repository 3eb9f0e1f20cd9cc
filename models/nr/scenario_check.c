/* Checks that a scenario's keys agree with each other. */
#include "carrier.h"

#include "base/error.h"
#include "base/memory.h"

#include <ctype.h>
#include <string.h>

enum {
    MAX_PATTERN_SLOTS = 320,
    USUAL_UES = 4
};

static int check_grid(const struct whylate_nr_scenario *scenario, struct whylate_error *error)
{
    int prbs = wly_nr_prbs(scenario);
    if (prbs == 0) {
        return wly_fail(error,
                        "bandwidth_mhz %d does not exist with mu %d; use 5 to 50 in steps of 5 "
                        "(from 10 with mu 2), 60 to 100 in steps of 10 (not with mu 0), or n_prb",
                        scenario->bandwidth_mhz, scenario->mu);
    }
    int size = wly_nr_rbg_size(scenario);
    if ((prbs + size - 1) / size > NR_MAX_RBGS) {
        return wly_fail(error, "rbg_size %d cuts %d PRBs into more than %d RBGs; raise it", size,
                        prbs, NR_MAX_RBGS);
    }
    double slots = ldexp(scenario->control_step_ms, scenario->mu);
    if (slots != floor(slots)) {
        return wly_fail(error,
                        "control_step_ms %g is not a whole number of slots; use a multiple of %g",
                        scenario->control_step_ms, ldexp(1, -scenario->mu));
    }
    int largest_mcs = wly_nr_mcs_count(scenario->mcs_table) - 1;
    if (scenario->ul_mcs_max > largest_mcs || scenario->dl_mcs_max > largest_mcs) {
        return wly_fail(error, "%s_mcs_max is not in mcs_table %d; use %d at most",
                        scenario->ul_mcs_max > largest_mcs ? "ul" : "dl", scenario->mcs_table,
                        largest_mcs);
    }
    return 0;
}

static int check_data_slots(const struct whylate_nr_scenario *scenario, const char *letters,
                            int direction, struct whylate_error *error)
{
    const char *name = direction == WHYLATE_NR_UL ? "ul" : "dl";
    bool has_data = false;
    for (const char *letter = letters; *letter != '\0'; letter++) {
        int symbols = wly_nr_data_symbols(scenario, *letter, direction);
        int lengths[NR_MAX_OCCASIONS];
        int count = wly_nr_split_slot(scenario, direction, symbols, lengths);
        int shortest = count > 0 ? WLY_MIN(lengths[0], lengths[count - 1]) : 0;
        if (symbols > 0 &&
            12 * shortest <= scenario->dmrs_re_per_prb + scenario->overhead_re_per_prb) {
            return wly_fail(
                error,
                "dmrs_re_per_prb and overhead_re_per_prb fill all %d %s data symbols of "
                "a %sslot; lower them",
                shortest, name, count > 1 ? "mini-" : "");
        }
        has_data |= symbols > 0;
    }
    if (!has_data) {
        return wly_fail(error, "tdd_pattern %s has no %s data slot; add one, or set %s to false",
                        letters, name, name);
    }
    return 0;
}

static int check_pattern(struct whylate_nr_scenario *scenario, struct whylate_error *error)
{
    const double *split = scenario->special_split.values;
    if (scenario->special_split.count != 3 || split[0] + split[1] + split[2] != 14) {
        return wly_fail(
            error,
            "special_split needs DL, guard and UL symbols that sum to 14, such as [10, 2, 2]");
    }
    char *pattern = scenario->tdd_pattern;
    size_t length = strlen(pattern);
    if (length == 0 || length > MAX_PATTERN_SLOTS || strspn(pattern, "DSUdsu") != length) {
        return wly_fail(error,
                        "tdd_pattern cannot be \"%.40s\"; give 1 to %d of the letters D, S and U",
                        pattern, MAX_PATTERN_SLOTS);
    }
    bool has_control = scenario->duplex == NR_FDD;
    for (size_t i = 0; i < length; i++) {
        pattern[i] = (char)toupper((unsigned char)pattern[i]);
        has_control |= wly_nr_carries_control(scenario, pattern[i]);
    }
    if (!has_control) {
        return wly_fail(error, "tdd_pattern %s has no slot for uplink control; add a U", pattern);
    }
    if (scenario->rach && scenario->duplex == NR_TDD &&
        scenario->rach_occasion_slots % length != 0) {
        return wly_fail(error,
                        "rach_occasion_slots %d does not fit tdd_pattern; use a multiple of %zu",
                        scenario->rach_occasion_slots, length);
    }
    if (!scenario->ul && !scenario->dl) {
        return wly_fail(error, "ul and dl are both false; set one to true");
    }
    const char *letters = scenario->duplex == NR_FDD ? "F" : pattern;
    if (scenario->ul && check_data_slots(scenario, letters, WHYLATE_NR_UL, error) < 0) {
        return -1;
    }
    return scenario->dl ? check_data_slots(scenario, letters, WHYLATE_NR_DL, error) : 0;
}

static int check_ues(struct whylate_nr_scenario *scenario, struct whylate_error *error)
{
    int snrs = scenario->snr_db.count;
    int positions = scenario->positions_m.count / 2;
    int velocities = scenario->velocities_mps.count / 2;
    if (snrs > 0 && positions + velocities > 0) {
        return wly_fail(error,
                        "snr_db leaves no use for positions_m or velocities_mps; give one kind");
    }
    if (scenario->n_cells > 1 && snrs + scenario->background_snr_db.count > 0) {
        return wly_fail(error, "%s cannot tell %d cells apart; give positions_m, or n_cells 1",
                        snrs > 0 ? "snr_db" : "background_snr_db", scenario->n_cells);
    }
    if (scenario->ues == NR_UNSET) {
        scenario->ues = snrs + positions > 0 ? snrs + positions : USUAL_UES;
    }
    if (scenario->ues + nr_background_ues(scenario) > NR_MAX_UES) {
        return wly_fail(error, "ues and the background UEs come to more than %d; use more envs",
                        NR_MAX_UES);
    }
    if (snrs > scenario->ues) {
        return wly_fail(error, "snr_db has %d values but ues is %d; raise ues", snrs,
                        scenario->ues);
    }
    if (positions > 0 && positions != scenario->ues) {
        return wly_fail(error, "positions_m has %d points but ues is %d; give one for each",
                        positions, scenario->ues);
    }
    if (velocities > 1 && velocities != scenario->ues) {
        return wly_fail(
            error, "velocities_mps has %d points but ues is %d; give one for each, or one for all",
            velocities, scenario->ues);
    }
    return 0;
}

static int check_radio(const struct whylate_nr_scenario *scenario, struct whylate_error *error)
{
    bool open_loop = scenario->ul_pc == NR_UNSET ? scenario->n_cells > 1 : scenario->ul_pc;
    if (scenario->ul_tpc && !open_loop) {
        return wly_fail(error, "ul_tpc needs open-loop power control; set ul_pc to true");
    }
    if (scenario->ul_tpc_steps_db.count > NR_MAX_TPC_STEPS) {
        return wly_fail(error, "ul_tpc_steps_db is too long; give %d steps at most",
                        NR_MAX_TPC_STEPS);
    }
    if (scenario->rlf && scenario->n_cells == 1) {
        return wly_fail(error, "rlf needs several cells; raise n_cells");
    }
    if (scenario->rlf && scenario->rlf_qin_db < scenario->rlf_qout_db) {
        return wly_fail(error, "rlf_qin_db is below rlf_qout_db; raise it");
    }
    if (!scenario->rach && scenario->rach_initial == NR_START_IDLE) {
        return wly_fail(error, "rach_initial idle needs random access; set rach to true");
    }
    if (!scenario->rach && !isnan(scenario->rach_release_after_ms)) {
        return wly_fail(error, "rach_release_after_ms needs random access; set rach to true");
    }
    if (scenario->drx && (scenario->drx_on_ms > scenario->drx_cycle_ms ||
                          ldexp(scenario->drx_on_ms, scenario->mu) < 0.5)) {
        return wly_fail(error, "drx_on_ms cannot be %g; give from one slot to drx_cycle_ms",
                        scenario->drx_on_ms);
    }
    if (scenario->drx && scenario->drx_short_cycle_ms > scenario->drx_cycle_ms) {
        return wly_fail(error, "drx_short_cycle_ms is longer than drx_cycle_ms; shorten it");
    }
    return 0;
}

static int check_cells(const struct whylate_nr_scenario *scenario, struct whylate_error *error)
{
    if (scenario->cell_center_m.count != 2) {
        return wly_fail(error, "cell_center_m needs one point, such as [75, 75]");
    }
    int sites = scenario->cell_positions_m.count / 2;
    bool is_custom = wly_nr_cell_layout(scenario) == NR_LAYOUT_CUSTOM;
    if (!is_custom && sites > 0) {
        return wly_fail(error, "cell_positions_m needs cell_layout custom; set that, or remove it");
    }
    if (is_custom && WLY_MAX(sites, 1) != scenario->n_cells) {
        return wly_fail(error,
                        "cell_positions_m has %d points but n_cells is %d; give one for each",
                        sites, scenario->n_cells);
    }
    return 0;
}

static int check_mac(const struct whylate_nr_scenario *scenario, struct whylate_error *error)
{
    int symbols = scenario->ul_mini_slot_symbols;
    if (symbols != NR_UNSET && symbols != 2 && symbols != 4 && symbols != 7) {
        return wly_fail(error, "ul_mini_slot_symbols cannot be %d; use 2, 4 or 7", symbols);
    }
    if (scenario->mini_slot_dl && symbols == NR_UNSET) {
        return wly_fail(error, "mini_slot_dl needs a length; set ul_mini_slot_symbols");
    }
    if (scenario->bler_source == NR_BLER_LENA) {
        return wly_fail(error, "bler_source lena needs 5G-LENA's curves, which are GPL and not "
                               "included; use pdsch, or give curves of your own as bler_table");
    }
    if (scenario->harq_combining == NR_COMBINE_REDUNDANCY && scenario->eff_sinr != NR_EESM) {
        return wly_fail(error, "harq_combining ir_lena needs eff_sinr eesm; set that, or use cc");
    }
    int budgets = scenario->qos_pdb_ms.count;
    if (scenario->qos_priority.count != scenario->qos_classes ||
        (budgets > 0 && budgets != scenario->qos_classes)) {
        return wly_fail(
            error, "qos_classes is %d; give that many values in %s", scenario->qos_classes,
            scenario->qos_priority.count != scenario->qos_classes ? "qos_priority" : "qos_pdb_ms");
    }
    return 0;
}

static int check_edge(const struct whylate_nr_scenario *scenario, struct whylate_error *error)
{
    const struct nr_edge_config *edge = &scenario->edge;
    if (edge->on && !scenario->ul) {
        return wly_fail(error, "edge serves uplink frames; set ul to true");
    }
    if (edge->service_ms.count != 1 && edge->service_ms.count != scenario->msg_sizes.count) {
        return wly_fail(error,
                        "edge.service_ms has %d values; give one, or one for each of the %d "
                        "msg_sizes",
                        edge->service_ms.count, scenario->msg_sizes.count);
    }
    if (edge->return_path == NR_RETURN_DOWNLINK && !scenario->dl) {
        return wly_fail(error, "edge.return_path nr_dl needs the downlink; set dl to true");
    }
    return 0;
}

static int check_energy(const struct whylate_nr_scenario *scenario, struct whylate_error *error)
{
    const struct nr_list *charge = &scenario->energy.initial_soc;
    if (charge->count < 1 || charge->count > 2 ||
        charge->values[0] > charge->values[charge->count - 1]) {
        return wly_fail(error, "energy.initial_soc needs a share or a range, such as [0.5, 1]");
    }
    return 0;
}

static int check_background(const struct whylate_nr_scenario *scenario, struct whylate_error *error)
{
    const struct nr_background_config *background = &scenario->background;
    int ues = background->n_background * scenario->n_cells;
    if (ues > 0 && scenario->background_ues > 0) {
        return wly_fail(error, "background_ues and background.n_background both add UEs; use one");
    }
    int points = background->positions_m.count / 2;
    if (background->placement == NR_PLACED_FIXED && points != ues) {
        return wly_fail(error,
                        "background.positions_m has %d points but there are %d background "
                        "UEs; give one for each, cell by cell",
                        points, ues);
    }
    if (background->placement != NR_PLACED_FIXED && points > 0) {
        return wly_fail(error, "background.positions_m needs placement fixed; set that");
    }
    const double *arena_m = background->arena_m.values;
    if (background->arena_m.count != 0 &&
        (background->arena_m.count != 4 || arena_m[0] > arena_m[2] || arena_m[1] > arena_m[3])) {
        return wly_fail(error, "background.arena_m needs its lower and its upper corner, such as "
                               "[0, 0, 150, 150]");
    }
    if (!scenario->dl && (background->dl_traffic.count > 0 || background->dl_load_frac > 0)) {
        return wly_fail(error, "background.%s needs the downlink; set dl to true",
                        background->dl_load_frac > 0 ? "dl_load_frac" : "dl_traffic");
    }
    return 0;
}

int wly_nr_scenario_check(struct whylate_nr_scenario *scenario, struct whylate_error *error)
{
    bool fails = check_grid(scenario, error) < 0 || check_mac(scenario, error) < 0 ||
                 check_pattern(scenario, error) < 0 || check_ues(scenario, error) < 0 ||
                 check_radio(scenario, error) < 0 || check_cells(scenario, error) < 0 ||
                 wly_nr_traffic_check(scenario, error) < 0 || check_edge(scenario, error) < 0 ||
                 check_energy(scenario, error) < 0 || check_background(scenario, error) < 0;
    return fails ? -1 : 0;
}
