/* The kernels in the 128-bit vectors that every x86-64 and AArch64 processor has. */
#define LANES 4
#define KERNELS wly_nr_kernels_128

#ifdef __x86_64__
#include <emmintrin.h>
#define KERNELS_NAME "sse2"
#define SQUARE_ROOT _mm_sqrt_ps
#define LARGER _mm_max_ps
#define SMALLER _mm_min_ps
#define BITS_AT_LEAST(a, b) _mm_movemask_ps(_mm_cmpge_ps(a, b))
#else
#include <arm_neon.h>
#define KERNELS_NAME "neon"
#define SQUARE_ROOT vsqrtq_f32
#define LARGER vmaxq_f32
#define SMALLER vminq_f32
#define BITS_AT_LEAST(a, b) vaddvq_u32(vcgeq_f32(a, b) & (uint32x4_t){1, 2, 4, 8})
#endif

#include "kernels_body.h"
