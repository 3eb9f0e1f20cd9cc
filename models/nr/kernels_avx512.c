/* The kernels for AVX-512. */
#include <immintrin.h>

#define LANES 16
#define KERNELS wly_nr_kernels_avx512
#define KERNELS_NAME "avx512"
#define SQUARE_ROOT _mm512_sqrt_ps
#define LARGER _mm512_max_ps
#define SMALLER _mm512_min_ps
#define BITS_AT_LEAST(a, b) _mm512_cmp_ps_mask(a, b, _CMP_GE_OQ)
#include "kernels_body.h"
