/* The physical layer's tables: MCS, transport block sizes and block error curves. */
#ifndef WHYLATE_NR_PHY_H
#define WHYLATE_NR_PHY_H

#include "kernels.h"

#include <whylate/nr.h>

enum {
    NR_MAX_MCS = 29,
    NR_MAX_PRBS = 275,
    /* The curves' grid: -15 to 30 dB by 0.1, and blocks of 24, 124, ... 2024 bits. */
    NR_CURVE_FIRST_DB = -15,
    NR_CURVE_STEPS_PER_DB = 10,
    NR_CURVE_POINTS = 451,
    NR_CURVE_FIRST_BITS = 24,
    NR_CURVE_STEP_BITS = 100,
    NR_CURVE_SIZES = 21,
};

struct nr_mcs {
    int modulation_order;
    float rate_x1024;
    float beta;
};

/* A transport block, and the code blocks that it is cut into. */
struct nr_block {
    uint32_t bits;
    uint32_t code_blocks;
    float code_block_bits;
};

typedef float nr_surface[NR_CURVE_SIZES][NR_CURVE_POINTS];

struct nr_curves {
    int table;
    nr_surface bler[NR_MAX_MCS];
};

int wly_nr_mcs_count(int table);
const struct nr_mcs *wly_nr_mcs(int table, int mcs);
double wly_nr_bits_per_element(int table, int mcs);

/* The block that fills that many resource elements: by TS 38.214, or as 5G-LENA sizes it. */
struct nr_block wly_nr_block(int table, int mcs, double elements);
struct nr_block wly_nr_lena_block(int table, int mcs, double elements);

/* The MCS whose curve stands for `mcs` after that many attempts with incremental redundancy. */
int wly_nr_redundant_mcs(int table, int mcs, int attempts);

static inline double nr_curve_db(int point)
{
    return NR_CURVE_FIRST_DB + (double)point / NR_CURVE_STEPS_PER_DB;
}

/* Fill `curves` for its table: from the fitted formula, or from a file of measured points. */
void wly_nr_curves_fit(struct nr_curves *curves);
int wly_nr_curves_load(struct nr_curves *curves, const char *path, struct whylate_error *error);

float wly_nr_bler(const struct nr_curves *curves, int mcs, float sinr_db, float code_block_bits);
float wly_nr_block_error(const struct nr_curves *curves, int mcs, float sinr_db,
                         const struct nr_block *block);

/* The least SINR at which the whole block's error meets the target; infinite if none does. */
float wly_nr_needed_db(const struct nr_curves *curves, int mcs, const struct nr_block *block,
                       double target);

/* The scheduler's threshold: where a code block of a 10-PRB transport block meets the target. */
float wly_nr_threshold_db(const struct nr_curves *curves, int mcs, double target);

#endif
