/* The kernels, one element at a time: the reference for the vector paths. */
#define LANES 1
#define KERNELS wly_nr_kernels_scalar
#define KERNELS_NAME "scalar"
#define SQUARE_ROOT(x) ((floats){sqrtf((x)[0])})
#define LARGER(a, b) ((floats){(a)[0] > (b)[0] ? (a)[0] : (b)[0]})
#define SMALLER(a, b) ((floats){(a)[0] < (b)[0] ? (a)[0] : (b)[0]})
#define BITS_AT_LEAST(a, b) ((a)[0] >= (b)[0])
#include "kernels_body.h"
