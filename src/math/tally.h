/* What the items of a step (steps/step.h) may share: a table of counters, and atomic updates. */
#ifndef QW_MATH_TALLY_H
#define QW_MATH_TALLY_H

#include "math/exact.h"

/* On a GPU the first QW_NEAR_COUNTERS of a table are gathered in shared memory, and the rest go
 * straight to global memory, where many items adding to one counter are slow. */
enum { QW_NEAR_COUNTERS = 6144 };

#if defined(QW_KERNELS_DEVICE_CUH)

enum { QW_BATCH = 1 };

/* A near counter is two 32-bit halves, since shared memory has no 64-bit addition. */
typedef struct qw_tally {
    int64_t *counters;
    uint32_t *low;
    uint32_t *high;
    int32_t n_near;
} qw_tally;

QW_INLINE void qw_tally_add(qw_tally tally, int64_t counter, int64_t value) {
    if (counter >= tally.n_near) {
        qw_atomic_add(tally.counters + counter, value);
        return;
    }
    const uint32_t low = (uint32_t)value;
    const uint32_t carry = qw_atomic_add(tally.low + counter, low) + low < low;
    const uint32_t high = (uint32_t)((uint64_t)value >> 32) + carry;
    if (high) qw_atomic_add(tally.high + counter, high);
}

QW_INLINE void qw_tally_count(qw_tally tally, int64_t counter) {
    if (counter < tally.n_near)
        qw_atomic_add(tally.low + counter, 1U);
    else
        qw_atomic_add(tally.counters + counter, (int64_t)1);
}

QW_INLINE int64_t qw_step_add(int64_t *at, int64_t value) {
    return qw_atomic_add(at, value);
}

QW_INLINE void qw_step_raise(uint64_t *at, uint64_t value) {
    if (value > qw_load_fresh(at)) qw_atomic_max(at, value);
}

#else

enum { QW_BATCH = 128 };

/* Each thread has a table of its own. */
typedef struct qw_tally {
    int64_t *counters;
} qw_tally;

QW_INLINE void qw_tally_add(qw_tally tally, int64_t counter, int64_t value) {
    tally.counters[counter] += value;
}

/* Adds 1, more cheaply. Not for a counter that qw_tally_add() also reaches. */
QW_INLINE void qw_tally_count(qw_tally tally, int64_t counter) {
    tally.counters[counter]++;
}

/* An atomic addition to back-end memory, which returns the old value. A tally is much faster where
 * many items meet in one place. */
// NOLINTNEXTLINE(readability-non-const-parameter)
QW_INLINE int64_t qw_step_add(int64_t *at, int64_t value) {
    return __atomic_fetch_add(at, value, __ATOMIC_RELAXED);
}

/* An atomic maximum, which costs only a read unless it changes something. */
// NOLINTNEXTLINE(readability-non-const-parameter)
QW_INLINE void qw_step_raise(uint64_t *at, uint64_t value) {
    uint64_t seen = __atomic_load_n(at, __ATOMIC_RELAXED);
    while (value > seen &&
           !__atomic_compare_exchange_n(at, &seen, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
}

#endif

/* Adds to sum number `slot` of a table that is an array of qw_exact. */
QW_INLINE void qw_tally_add_exact(qw_tally tally, int64_t slot, double value) {
    const qw_exact_term term = qw_exact_split(value);
    for (int32_t i = 0; i < 3; i++)
        if (term.digits[i])
            qw_tally_add(tally, slot * QW_EXACT_LIMBS + term.first + i, term.digits[i]);
}

#endif
