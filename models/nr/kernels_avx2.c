/* The kernels for AVX2. */
#include <immintrin.h>

#define LANES 8
#define KERNELS wly_nr_kernels_avx2
#define KERNELS_NAME "avx2"
#define SQUARE_ROOT _mm256_sqrt_ps
#define LARGER _mm256_max_ps
#define SMALLER _mm256_min_ps
#define BITS_AT_LEAST(a, b) _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_GE_OQ))
#include "kernels_body.h"
