/* Derives the grid, the slot pattern and the look-up tables from a scenario. */
#include "carrier.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

enum {
    FDD_LETTER = 'F',
    CQI_LEVELS = 15
};

int wly_nr_prbs(const struct whylate_nr_scenario *scenario)
{
    /* TS 38.101-1 table 5.3.2-1: the bandwidth in MHz, then the PRBs for each numerology. */
    static const int grids[][4] = {
        {5, 25, 11, 0},     {10, 52, 24, 11},   {15, 79, 38, 18},   {20, 106, 51, 24},
        {25, 133, 65, 31},  {30, 160, 78, 38},  {35, 188, 92, 44},  {40, 216, 106, 51},
        {45, 242, 119, 58}, {50, 270, 133, 65}, {60, 0, 162, 79},   {70, 0, 189, 93},
        {80, 0, 217, 107},  {90, 0, 245, 121},  {100, 0, 273, 135},
    };
    if (scenario->n_prb != NR_UNSET) {
        return scenario->n_prb;
    }
    for (size_t i = 0; i < sizeof grids / sizeof *grids; i++) {
        if (grids[i][0] == scenario->bandwidth_mhz) {
            return grids[i][1 + scenario->mu];
        }
    }
    return 0;
}

int wly_nr_rbg_size(const struct whylate_nr_scenario *scenario)
{
    if (scenario->rbg_size != NR_UNSET) {
        return scenario->rbg_size;
    }
    int size = 2 * scenario->rbg_config;
    for (int largest = 36; wly_nr_prbs(scenario) > largest && size < 16; largest *= 2) {
        size *= 2;
    }
    return size;
}

int wly_nr_data_symbols(const struct whylate_nr_scenario *scenario, char letter, int direction)
{
    const double *split = scenario->special_split.values;
    if (direction == WHYLATE_NR_UL) {
        if (letter == 'S') {
            return scenario->special_ul_data ? (int)split[2] : 0;
        }
        return letter == 'D' ? 0 : scenario->ul_data_symbols;
    }
    if (letter == 'S') {
        int symbols = (int)split[0] - scenario->dl_ctrl_symbols;
        return scenario->special_dl_data && symbols > 0 ? symbols : 0;
    }
    return letter == 'U' ? 0 : 14 - scenario->dl_ctrl_symbols;
}

/* The nearest whole number of mini-slots, halves rounding down: 13 by 2 is 5 x 2 + 3. */
int wly_nr_split_slot(const struct whylate_nr_scenario *scenario, int direction, int symbols,
                      int lengths[NR_MAX_OCCASIONS])
{
    int each = scenario->ul_mini_slot_symbols;
    if (each == NR_UNSET || (direction == WHYLATE_NR_DL && !scenario->mini_slot_dl)) {
        each = NR_SYMBOLS_PER_SLOT;
    }
    int count = symbols > 0 ? WLY_MAX(1, (2 * symbols + each - 1) / (2 * each)) : 0;
    for (int i = 0; i < count; i++) {
        lengths[i] = i < count - 1 ? each : symbols - i * each;
    }
    return count;
}

bool wly_nr_carries_control(const struct whylate_nr_scenario *scenario, char letter)
{
    return letter == 'S' ? scenario->special_split.values[2] > 0 : letter != 'D';
}

static char letter_of(const struct nr_carrier *carrier, const struct whylate_nr_scenario *scenario,
                      int64_t slot)
{
    if (scenario->duplex == NR_FDD) {
        return FDD_LETTER;
    }
    return scenario->tdd_pattern[slot % carrier->pattern_length];
}

static int64_t next_control_slot(const struct nr_carrier *carrier,
                                 const struct whylate_nr_scenario *scenario, int64_t slot)
{
    while (!wly_nr_carries_control(scenario, letter_of(carrier, scenario, slot))) {
        slot++;
    }
    return slot;
}

static bool is_opportunity(const struct nr_carrier *carrier,
                           const struct whylate_nr_scenario *scenario, int64_t slot, int period)
{
    return next_control_slot(carrier, scenario, slot - slot % period) == slot;
}

static bool is_first_ul_slot_of_period(const struct nr_carrier *carrier,
                                       const struct whylate_nr_scenario *scenario, int64_t slot)
{
    for (int64_t earlier = slot - slot % carrier->pattern_length; earlier < slot; earlier++) {
        if (wly_nr_data_symbols(scenario, letter_of(carrier, scenario, earlier), WHYLATE_NR_UL)) {
            return false;
        }
    }
    return true;
}

struct nr_slot wly_nr_slot(const struct nr_carrier *carrier,
                           const struct whylate_nr_scenario *scenario, int64_t number)
{
    char letter = letter_of(carrier, scenario, number);
    struct nr_slot slot = {.number = number};
    for (int direction = 0; direction < NR_DIRECTIONS; direction++) {
        const struct nr_link_tables *link = &carrier->links[direction];
        if (carrier->active[direction] && wly_nr_data_symbols(scenario, letter, direction) > 0) {
            slot.data[direction] = letter == 'S' ? link->special : link->full;
        }
    }
    slot.dl_feedback_slot =
        next_control_slot(carrier, scenario, number + scenario->k1) + scenario->gnb_proc_slots;
    slot.dl_feedback_slot += slot.dl_feedback_slot == number;
    slot.sr = scenario->ul && is_opportunity(carrier, scenario, number, scenario->sr_period_slots);
    slot.cqi =
        scenario->dl && is_opportunity(carrier, scenario, number, scenario->cqi_period_slots);
    slot.rach =
        scenario->rach && is_opportunity(carrier, scenario, number, scenario->rach_occasion_slots);
    slot.proactive = scenario->proactive_grant == NR_PROACTIVE_EVERY_SLOT ||
                     (scenario->proactive_grant == NR_PROACTIVE_PER_PERIOD &&
                      is_first_ul_slot_of_period(carrier, scenario, number));
    slot.proactive &= scenario->ul_grant_model == NR_GRANTS_LUMPED;
    return slot;
}

static void lay_out_grid(struct nr_carrier *carrier, const struct whylate_nr_scenario *scenario)
{
    carrier->slot_ns = 1000000 >> scenario->mu;
    carrier->slots_per_step = (int)lround(ldexp(scenario->control_step_ms, scenario->mu));
    carrier->steps_per_slot = 1.0 / carrier->slots_per_step;
    carrier->pattern_length = scenario->duplex == NR_FDD ? 1 : (int)strlen(scenario->tdd_pattern);

    int size = wly_nr_rbg_size(scenario);
    carrier->prbs = wly_nr_prbs(scenario);
    carrier->rbgs = (carrier->prbs + size - 1) / size;
    carrier->stride = (carrier->rbgs + NR_ROW_ALIGN - 1) / NR_ROW_ALIGN * NR_ROW_ALIGN;
    for (int prbs = 1; prbs <= carrier->prbs; prbs++) {
        int lit = scenario->ul_power == NR_POWER_WHOLE_BAND ? carrier->prbs : prbs;
        carrier->spread_db[prbs] = (float)(10 * log10((double)lit / scenario->snr_ref_prbs));
    }
    for (int s = 0; s < carrier->rbgs; s++) {
        carrier->rbg_prbs[s] = s < carrier->rbgs - 1 ? size : carrier->prbs - s * size;
        carrier->rbg_share[s] = (float)carrier->rbg_prbs[s] / (float)carrier->prbs;
        carrier->links[WHYLATE_NR_UL].backoff_db[s] = carrier->spread_db[carrier->rbg_prbs[s]];
    }
}

int wly_nr_cell_layout(const struct whylate_nr_scenario *scenario)
{
    if (scenario->cell_layout != NR_UNSET) {
        return scenario->cell_layout;
    }
    bool has_sites = scenario->n_cells == 1 || scenario->cell_positions_m.count > 0;
    return has_sites ? NR_LAYOUT_CUSTOM : NR_LAYOUT_HEX;
}

/* The centre and the ring around it, moved so that the mean of those in use is cell_center_m. */
static void place_hexagon(double (*cell_m)[2], const struct whylate_nr_scenario *scenario)
{
    double sum_m[2] = {0};
    for (int cell = 1; cell < scenario->n_cells; cell++) {
        sum_m[0] += cell_m[cell][0] = scenario->cell_isd_m * cos((cell - 1) * M_PI / 3);
        sum_m[1] += cell_m[cell][1] = scenario->cell_isd_m * sin((cell - 1) * M_PI / 3);
    }
    for (int cell = 0; cell < scenario->n_cells; cell++) {
        for (int axis = 0; axis < 2; axis++) {
            cell_m[cell][axis] +=
                scenario->cell_center_m.values[axis] - sum_m[axis] / scenario->n_cells;
        }
    }
}

static void place_grid(double (*cell_m)[2], const struct whylate_nr_scenario *scenario)
{
    int columns = (int)ceil(sqrt(scenario->n_cells));
    int rows = (scenario->n_cells + columns - 1) / columns;
    for (int cell = 0; cell < scenario->n_cells; cell++) {
        int row = cell / columns;
        cell_m[cell][0] = (cell % columns + 0.5) * scenario->cell_arena_m / columns;
        cell_m[cell][1] = (row + 0.5) * scenario->cell_arena_m / rows;
    }
}

static void place_cells(struct nr_carrier *carrier, const struct whylate_nr_scenario *scenario)
{
    const struct nr_list *given_m = &scenario->cell_positions_m;
    if (wly_nr_cell_layout(scenario) == NR_LAYOUT_HEX) {
        place_hexagon(carrier->cell_m, scenario);
    } else if (wly_nr_cell_layout(scenario) == NR_LAYOUT_GRID) {
        place_grid(carrier->cell_m, scenario);
    } else if (given_m->count > 0) {
        memcpy(carrier->cell_m, given_m->values, given_m->count * sizeof(double));
    }
}

static double noise_per_prb_dbm(const struct whylate_nr_scenario *scenario, double figure_db)
{
    if (scenario->noise_model == NR_NOISE_FIXED) {
        return scenario->ni_fixed_dbm - 10 * log10(scenario->snr_ref_prbs);
    }
    return -174 + 10 * log10(ldexp(12 * 15000, scenario->mu)) + figure_db;
}

static double fading_rho_per_ms(const struct whylate_nr_scenario *scenario)
{
    if (isnan(scenario->ue_speed_mps)) {
        return scenario->fading_rho_per_ms;
    }
    const double light_mps = 299792458;
    const double first_zero_of_j0 = 2.4048;
    double doppler_hz = scenario->ue_speed_mps * scenario->carrier_ghz * 1e9 / light_mps;
    double x = 2 * M_PI * doppler_hz * 2.5e-3;
    return x >= first_zero_of_j0 ? 0 : pow(j0(x), 1 / 2.5);
}

static void resolve_radio(struct nr_carrier *carrier, const struct whylate_nr_scenario *scenario)
{
    bool heard = scenario->n_cells > 1 && scenario->noise_model == NR_NOISE_THERMAL;
    carrier->active[WHYLATE_NR_UL] = scenario->ul;
    carrier->active[WHYLATE_NR_DL] = scenario->dl;
    carrier->interference[WHYLATE_NR_UL] = heard && scenario->ul_interference != 0;
    carrier->interference[WHYLATE_NR_DL] = heard && scenario->dl_interference != 0;
    carrier->power_control = scenario->ul_pc == NR_UNSET ? scenario->n_cells > 1 : scenario->ul_pc;
    carrier->wideband = scenario->scheduler == NR_PF_WIDEBAND || scenario->pf_metric == NR_WIDEBAND;
    carrier->access = scenario->rach || scenario->drx;
    carrier->pf_by_rbg = scenario->pf_update == NR_PF_BY_RBG && scenario->scheduler != NR_MAX_CI &&
                         scenario->scheduler != NR_ROUND_ROBIN;
    carrier->metered = scenario->energy.on || carrier->access || nr_background_ues(scenario) > 0;
    carrier->rho_per_slot = pow(fading_rho_per_ms(scenario), ldexp(1, -scenario->mu));
    carrier->pf_weight = (float)(1 / scenario->pf_window);
    if (scenario->olla) {
        double target = scenario->bler_target;
        carrier->olla_up_db = (float)scenario->olla_up_db;
        carrier->olla_down_db = (float)(scenario->olla_up_db * (1 - target) / target);
    }
    carrier->snr_at_no_loss_db[WHYLATE_NR_UL] =
        (float)(scenario->ue_tx_dbm - 10 * log10(scenario->snr_ref_prbs) -
                noise_per_prb_dbm(scenario, scenario->gnb_nf_db));
    carrier->snr_at_no_loss_db[WHYLATE_NR_DL] =
        (float)(scenario->gnb_tx_dbm - 10 * log10(carrier->prbs) -
                noise_per_prb_dbm(scenario, scenario->ue_nf_db));
}

static void resolve_tpc(struct nr_carrier *carrier, const struct whylate_nr_scenario *scenario)
{
    static const double usual_db[][4] = {
        [NR_TPC_ACCUMULATE] = {-1, 0, 1, 3}, [NR_TPC_ABSOLUTE] = {-4, -1, 1, 4}};
    const struct nr_list *given = &scenario->ul_tpc_steps_db;
    const double *steps_db = given->count > 0 ? given->values : usual_db[scenario->ul_tpc_mode];
    carrier->tpc_step_count = given->count > 0 ? given->count : 4;
    for (int i = 0; i < carrier->tpc_step_count; i++) {
        carrier->tpc_steps_db[i] = (float)steps_db[i];
    }
    carrier->tpc_target_db = isnan(scenario->ul_tpc_target_db)
                                 ? carrier->threshold_db[wly_nr_mcs_count(scenario->mcs_table) / 2]
                                 : (float)scenario->ul_tpc_target_db;
}

static int given_or(int value, int otherwise)
{
    return value == NR_UNSET ? otherwise : value;
}

static int64_t slots_in(const struct whylate_nr_scenario *scenario, double ms)
{
    return isnan(ms) ? NR_UNSET : llround(ldexp(ms, scenario->mu));
}

static void resolve_times(struct nr_carrier *carrier, const struct whylate_nr_scenario *scenario)
{
    int turnaround_slots = scenario->gnb_proc_slots + scenario->k2;
    carrier->sr_delay_slots = scenario->ul_grant_model == NR_GRANTS_BSR
                                  ? scenario->sr_boot_slots
                                  : given_or(scenario->sr_grant_delay_slots, turnaround_slots);
    carrier->tail_slots = WLY_MAX(1, slots_in(scenario, scenario->rlc_tail_timer_ms));
    carrier->ul_rtt_slots = given_or(scenario->ul_harq_rtt_slots, turnaround_slots);
    carrier->tpc_delay_slots = given_or(scenario->ul_tpc_delay_slots, scenario->k2);
    carrier->proc_offset_ns = llround(scenario->proc_offset_ms * 1e6);
    carrier->ttt_slots = slots_in(scenario, scenario->a3_ttt_ms);
    carrier->interruption_slots = slots_in(scenario, scenario->ho_interruption_ms);
    carrier->t310_slots = slots_in(scenario, scenario->t310_ms);
    carrier->t311_slots = slots_in(scenario, scenario->t311_ms);
    carrier->reestablish_slots = slots_in(scenario, scenario->reest_delay_ms);
    carrier->backoff_slots = slots_in(scenario, scenario->rach_backoff_ms);
    carrier->release_slots = slots_in(scenario, scenario->rach_release_after_ms);
    carrier->inactivity_slots = slots_in(scenario, scenario->drx_inactivity_ms);
    carrier->cycle_slots = slots_in(scenario, scenario->drx_cycle_ms);
    carrier->on_slots = slots_in(scenario, scenario->drx_on_ms);
    carrier->short_cycle_slots = slots_in(scenario, scenario->drx_short_cycle_ms);
    carrier->drx_offset_slots = slots_in(scenario, scenario->drx_start_offset_ms);
}

static int highest_mcs_at(const struct nr_carrier *carrier, int index, int count)
{
    float sinr_db = NR_LOOKUP_FLOOR_DB + ((float)index + 0.5F) / NR_LOOKUP_STEPS_PER_DB;
    int mcs = count - 1;
    while (mcs > 0 && carrier->threshold_db[mcs] > sinr_db) {
        mcs--;
    }
    return mcs;
}

/* The MCS that the gNB takes from the CQI of TS 38.214 tables 5.2.2.1-2 and 5.2.2.1-3. */
static int mcs_from_cqi_at(const struct nr_carrier *carrier, int index)
{
    static const int mcs_of_cqi[][CQI_LEVELS] = {
        {0, 0, 2, 4, 6, 8, 11, 13, 15, 18, 20, 22, 24, 26, 28},
        {0, 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27},
    };
    const int *listed = mcs_of_cqi[carrier->curves->table - 1];
    float sinr_db = NR_LOOKUP_FLOOR_DB + ((float)index + 0.5F) / NR_LOOKUP_STEPS_PER_DB;
    int level = CQI_LEVELS - 1;
    while (level > 0 && carrier->threshold_db[listed[level]] > sinr_db) {
        level--;
    }
    int largest = carrier->links[WHYLATE_NR_DL].betas.count - 1;
    return listed[level] < largest ? listed[level] : largest;
}

static void tabulate_link(struct nr_carrier *carrier, struct nr_link_tables *link, int largest_mcs)
{
    int table = carrier->curves->table;
    int count = wly_nr_mcs_count(table);
    link->betas.count = given_or(largest_mcs, count - 1) + 1;
    for (int mcs = 0; mcs < NR_MCS_SLOTS; mcs++) {
        link->betas.beta[mcs] = mcs < count ? wly_nr_mcs(table, mcs)->beta : 1;
        link->betas.inverse[mcs] = 1 / link->betas.beta[mcs];
    }
    for (int index = 0; index < NR_LOOKUP_SIZE; index++) {
        int mcs = highest_mcs_at(carrier, index, link->betas.count);
        link->efficiency[index] = carrier->bits_per_element[mcs];
    }
}

static void tabulate_thresholds(struct nr_carrier *carrier,
                                const struct whylate_nr_scenario *scenario)
{
    for (int mcs = 0; mcs < wly_nr_mcs_count(scenario->mcs_table); mcs++) {
        carrier->threshold_db[mcs] =
            wly_nr_threshold_db(carrier->curves, mcs, scenario->bler_target);
        carrier->bits_per_element[mcs] = (float)wly_nr_bits_per_element(scenario->mcs_table, mcs);
    }
    tabulate_link(carrier, &carrier->links[WHYLATE_NR_UL], scenario->ul_mcs_max);
    tabulate_link(carrier, &carrier->links[WHYLATE_NR_DL], scenario->dl_mcs_max);
    for (int index = 0; index < NR_LOOKUP_SIZE; index++) {
        int mcs = scenario->cqi_table == NR_CQI_38214
                      ? mcs_from_cqi_at(carrier, index)
                      : highest_mcs_at(carrier, index, wly_nr_mcs_count(scenario->mcs_table));
        carrier->reported_db[index] = carrier->threshold_db[mcs];
    }
}

/* A grant is some whole RBGs, with or without the shorter last one. */
static bool can_be_granted(const struct nr_carrier *carrier, int prbs)
{
    int remainder = prbs % carrier->rbg_prbs[0];
    return remainder == 0 || remainder == carrier->rbg_prbs[carrier->rbgs - 1];
}

static struct nr_slot_format *make_format(const struct nr_carrier *carrier,
                                          const struct whylate_nr_scenario *scenario, int direction,
                                          int symbols)
{
    struct nr_slot_format *format = wly_allocate(1, sizeof *format);
    int elements = 12 * symbols - scenario->dmrs_re_per_prb - scenario->overhead_re_per_prb;
    elements = elements < 156 ? elements : 156;
    double free_share = direction == WHYLATE_NR_DL ? 1 - scenario->background.dl_load_frac : 1;
    for (int s = 0; s < carrier->rbgs; s++) {
        format->bytes_per_bit[s] = (float)(elements * carrier->rbg_prbs[s] * free_share) / 8;
    }
    int lena_elements = (12 - scenario->lena_ref_sc_per_rb) * symbols;
    for (int prbs = 1; prbs <= carrier->prbs; prbs++) {
        int count = can_be_granted(carrier, prbs) ? wly_nr_mcs_count(scenario->mcs_table) : 0;
        for (int mcs = 0; mcs < count; mcs++) {
            struct nr_block *block = &format->blocks[prbs][mcs];
            *block =
                scenario->tbs_mode == NR_TBS_LENA
                    ? wly_nr_lena_block(scenario->mcs_table, mcs, lena_elements * prbs * free_share)
                    : wly_nr_block(scenario->mcs_table, mcs, elements * prbs * free_share);
            format->needed_db[prbs][mcs] =
                wly_nr_needed_db(carrier->curves, mcs, block, scenario->bler_target);
        }
    }
    return format;
}

static void make_occasions(struct nr_carrier *carrier, const struct whylate_nr_scenario *scenario,
                           int direction, char letter)
{
    struct nr_link_tables *link = &carrier->links[direction];
    int symbols = wly_nr_data_symbols(scenario, letter, direction);
    int lengths[NR_MAX_OCCASIONS];
    int count = wly_nr_split_slot(scenario, direction, symbols, lengths);
    int later_symbols = symbols;
    for (int i = 0; i < count; i++) {
        if (link->formats[lengths[i]] == NULL) {
            link->formats[lengths[i]] = make_format(carrier, scenario, direction, lengths[i]);
        }
        later_symbols -= lengths[i];
        (letter == 'S' ? link->special : link->full)[i] = (struct nr_occasion){
            .format = link->formats[lengths[i]],
            .symbols = lengths[i],
            .share = (double)lengths[i] / symbols,
            .end_ns = llround((double)carrier->slot_ns *
                              (1 - (double)later_symbols / NR_SYMBOLS_PER_SLOT)),
            .is_first = i == 0,
            .is_last = i == count - 1,
        };
    }
}

static void make_formats(struct nr_carrier *carrier, const struct whylate_nr_scenario *scenario)
{
    for (int direction = 0; direction < NR_DIRECTIONS; direction++) {
        if (carrier->active[direction]) {
            make_occasions(carrier, scenario, direction, FDD_LETTER);
            make_occasions(carrier, scenario, direction, 'S');
        }
    }
}

/* 10, 12, 14, 17 ... 150,000, evenly spaced in their logarithms. */
static void tabulate_report_levels(struct nr_carrier *carrier)
{
    for (int level = 0; level < NR_REPORT_LEVELS; level++) {
        carrier->report_levels_bytes[level] =
            (int32_t)ceil(10 * pow(15000, (double)level / (NR_REPORT_LEVELS - 1)));
    }
}

int wly_nr_carrier_init(struct nr_carrier *carrier, const struct whylate_nr_scenario *scenario,
                        struct whylate_error *error)
{
    memset(carrier, 0, sizeof *carrier);
    carrier->curves = wly_allocate(1, sizeof *carrier->curves);
    carrier->curves->table = scenario->mcs_table;
    if (scenario->bler_table == NULL) {
        wly_nr_curves_fit(carrier->curves);
    } else if (wly_nr_curves_load(carrier->curves, scenario->bler_table, error) < 0) {
        return -1;
    }
    lay_out_grid(carrier, scenario);
    place_cells(carrier, scenario);
    resolve_radio(carrier, scenario);
    resolve_times(carrier, scenario);
    tabulate_thresholds(carrier, scenario);
    resolve_tpc(carrier, scenario);
    make_formats(carrier, scenario);
    tabulate_report_levels(carrier);
    return 0;
}

void wly_nr_carrier_release(struct nr_carrier *carrier)
{
    free(carrier->curves);
    for (int direction = 0; direction < NR_DIRECTIONS; direction++) {
        for (int symbols = 0; symbols <= NR_SYMBOLS_PER_SLOT; symbols++) {
            free(carrier->links[direction].formats[symbols]);
        }
    }
}
