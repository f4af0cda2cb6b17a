/* The dialect of src/math/: C that the host compiler and the CUDA compiler both accept and round
 * alike. It may use + - * /, sqrt, fabs, floor and rint, which IEEE 754 fixes, and nothing else
 * from libm. Kernels have no system headers, so their basic types are defined here.
 *
 * The folder holds formulas, and the layouts that they work on:
 *
 *   exact.h, exp.h, bits.h, random.h  arithmetic that is the same on every device
 *   tally.h                           adding to counters from many rows at once
 *   choices.h                         the values of the parameters that are choices
 *   objectives.def, objectives.h      one row for each objective
 *   values.h, rows.h                  the caller's numbers, and where a rank's rows stand
 *   bounds.h, forced.h                from a sorted sample to bin bounds
 *   layout.h, encode.h                the binned form, and from values to its codes
 *   labels.h, loss.h, link.h          labels, the derivatives of losses, and predictions
 *   percentile.h                      the leaf values of the losses that need a percentile
 *   spread.h                          expectiles, and the mean and scale of a normal distribution
 *   cox.h, aft.h, tails.h             the survival objectives, and the distributions of the second
 *   concordance.h, survival_curve.h   their ranking of rows, and their curves
 *   query.h, ranking.h                orders within queries, and the ranking objectives
 *   metric.h, curve.h                 means of losses, and areas under curves
 *   gradient.h, gain.h                gradients as integers; a leaf's output and gain
 *   split.h, scan.h, screen.h         split search: its types, its rules, a float32 first look
 *   task.h                            a split that is to be made, and where it sends each code
 *   bag.h, scale.h                    which rows a tree sees, and the units of their gradients
 *   resident.h, series.h              the trees and metrics of rounds that a GPU runs by itself
 *   forest.h, shap.h                  packed trees: predictions and SHAP values
 *   interactions.h, interventional.h  SHAP values of pairs, and against a background
 *   level_sums.h                      the sums from which categories are encoded
 */
#ifndef QW_MATH_PORTABLE_H
#define QW_MATH_PORTABLE_H

#if defined(__CUDACC__)
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned uint32_t;
typedef unsigned long uint64_t;
#ifndef NULL
#define NULL nullptr
#endif
#define QW_INLINE static __device__ __forceinline__
#define QW_SPECIALISED QW_INLINE
#define QW_INFINITY __longlong_as_double(0x7FF0000000000000LL)
#else
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#define QW_INLINE static inline
/* Compiled anew in each caller, for its instruction set and its constant arguments. */
#define QW_SPECIALISED QW_INLINE __attribute__((always_inline))
#define QW_INFINITY ((double)INFINITY)

/* A fused multiply-add rounds once where the GPU rounds twice. Set here, not by a flag, so that it
 * holds under any build system. */
#if defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#elif defined(__GNUC__)
#pragma GCC optimize("fp-contract=off")
#endif
#endif

#define QW_ALIGNED(n_bytes) __attribute__((aligned(n_bytes)))
#define QW_USUALLY(holds) __builtin_expect(holds, 1)
#define QW_MIN(a, b) ((a) < (b) ? (a) : (b))
#define QW_MAX(a, b) ((a) > (b) ? (a) : (b))

/* LightGBM's two small numbers, which are float32 constants. */
#define QW_EPSILON 1.0000000036274937e-15 /* keeps denominators above zero */
#define QW_ZERO 1.0000000180025095e-35    /* a value no further from zero is zero */

QW_INLINE int64_t qw_divide_up(int64_t count, int64_t step) {
    return (count + step - 1) / step;
}

QW_INLINE bool qw_bit(const uint32_t *words, int32_t index) {
    return words[index >> 5] >> (index & 31) & 1;
}

QW_INLINE uint64_t qw_double_bits(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

QW_INLINE double qw_bits_double(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

QW_INLINE uint32_t qw_float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* An integer that sorts as the number does, with both zeros equal. */
QW_INLINE uint64_t qw_sort_key(double value) {
    const uint64_t bits = qw_double_bits(value + 0.0);
    return bits >> 63 ? ~bits : bits | (uint64_t)1 << 63;
}

#endif
