/*
 * The model's inner loops, compiled once for each vector width.
 *
 * A row holds one float for each RBG and is padded to NR_ROW_ALIGN floats. Every width does the
 * same IEEE operations in the same order on each element, so results are bitwise equal.
 */
#ifndef WHYLATE_NR_KERNELS_H
#define WHYLATE_NR_KERNELS_H

#include <stdint.h>

enum {
    NR_ROW_ALIGN = 16,
    NR_MAX_RBGS = 64, /* a grant is a 64-bit mask */
    NR_MCS_SLOTS = 32,
    /* SINRs are looked up in steps of 0.01 dB from NR_LOOKUP_FLOOR_DB. */
    NR_LOOKUP_FLOOR_DB = -16,
    NR_LOOKUP_STEPS_PER_DB = 100,
    NR_LOOKUP_SIZE = 47 * NR_LOOKUP_STEPS_PER_DB,
};

struct nr_rows {
    int count;
    int rbgs;
    int stride;
};

struct nr_fading {
    float *real;
    float *imaginary;
    float *gain_db;
};

/* For each MCS: its EESM parameter, and the reciprocal. */
struct nr_betas {
    float beta[NR_MCS_SLOTS];
    float inverse[NR_MCS_SLOTS];
    int count;
};

struct nr_kernels {
    const char *name;

    /* h = rho h + sqrt(1 - rho^2) z, with z drawn from `key` and the element's position. */
    void (*fade)(const struct nr_fading *fading, struct nr_rows rows, float rho, uint64_t key);

    /* rate = weight * efficiency[ref + csi - backoff + olla], for one row. */
    void (*rate)(float *rate, const float *ref_db, const float *csi_db, const float *backoff_db,
                 float olla_db, const float *efficiency, const float *weight, int rbgs);

    /* sinr = snr - backoff + gain - rise, for one row. */
    void (*sinr)(float *sinr_db, const float *snr_db, float backoff_db, const float *gain_db,
                 const float *rise_db, int rbgs);

    /* For each RBG, the listed UE with the largest value * scale[ue]; the first on ties. */
    void (*best)(int32_t *winner, const float *values, const float *scale, const int32_t *ues,
                 struct nr_rows rows);

    /* For each MCS, the EESM of `count` linear SINRs in dB. The weights sum to 1. */
    void (*eesm)(float *effective_db, const float *linear, const float *weight, int count,
                 const struct nr_betas *betas);

    /* The highest MCS below `count` with value + offset >= needed, or 0. */
    int (*highest)(const float *value_db, float offset_db, const float *needed_db, int count);

    /* In place, on arrays padded like rows. */
    void (*exp)(float *values, int count);
    void (*log)(float *values, int count);
};

extern const struct nr_kernels wly_nr_kernels_scalar;
extern const struct nr_kernels wly_nr_kernels_128;
extern const struct nr_kernels wly_nr_kernels_avx2;
extern const struct nr_kernels wly_nr_kernels_avx512;

#define NR_DB_PER_NEPER 4.3429448F
#define NR_NEPER_PER_DB 0.23025851F

#endif
