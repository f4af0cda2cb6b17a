/* Two generators: LightGBM's, wherever a seed must give its draws, and a counter-based one for
 * choices that must not depend on the order of work. */
#ifndef QW_MATH_RANDOM_H
#define QW_MATH_RANDOM_H

#include "math/portable.h"

#define QW_LCG_MULTIPLIER 214013U
#define QW_LCG_INCREMENT 2531011U

typedef struct qw_lcg {
    uint32_t state; /* the seed, at first */
} qw_lcg;

QW_INLINE uint32_t qw_lcg_next(qw_lcg *lcg) {
    lcg->state = QW_LCG_MULTIPLIER * lcg->state + QW_LCG_INCREMENT;
    return lcg->state;
}

QW_INLINE int32_t qw_lcg_15_bits(qw_lcg *lcg) {
    return (int32_t)(qw_lcg_next(lcg) >> 16 & 0x7FFF);
}

QW_INLINE int32_t qw_lcg_31_bits(qw_lcg *lcg) {
    return (int32_t)(qw_lcg_next(lcg) & 0x7FFFFFFF);
}

/* In [0, 1). */
QW_INLINE float qw_lcg_uniform(qw_lcg *lcg) {
    return (float)qw_lcg_15_bits(lcg) * (1.0F / 32768);
}

/* Passes over `n_draws` draws in logarithmic time. The period is 2^32, so the count may wrap. */
QW_INLINE void qw_lcg_skip(qw_lcg *lcg, uint32_t n_draws) {
    uint32_t multiplier = QW_LCG_MULTIPLIER;
    uint32_t increment = QW_LCG_INCREMENT;
    for (; n_draws; n_draws >>= 1) {
        if (n_draws & 1) lcg->state = multiplier * lcg->state + increment;
        increment *= multiplier + 1;
        multiplier *= multiplier;
    }
}

/* Random bits for a key and a counter; the result can be the key of a further counter. */
QW_INLINE uint64_t qw_random_bits(uint64_t key, uint64_t counter) {
    uint64_t x = key + (counter + 1) * 0x9E3779B97F4A7C15ULL;
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9ULL;
    x = (x ^ x >> 27) * 0x94D049BB133111EBULL;
    return x ^ x >> 31;
}

/* In [0, 1). */
QW_INLINE float qw_random_uniform(uint64_t key, uint64_t counter) {
    return (float)(uint32_t)(qw_random_bits(key, counter) >> 40) * (1.0F / 16777216);
}

/* In [0, limit). */
QW_INLINE int32_t qw_random_below(uint64_t key, uint64_t counter, int32_t limit) {
    return (int32_t)((qw_random_bits(key, counter) >> 32) * (uint64_t)limit >> 32);
}

#endif
