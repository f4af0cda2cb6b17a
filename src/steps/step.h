/* Steps: row-wise work that is written once and runs on both devices.
 *
 * A step is a QW_INLINE function of its arguments and an item's number. Items run in any order and
 * at the same time, so one must not touch what another writes, except through the functions below.
 * The CPU runs a step as a threaded, vectorised loop and a GPU as a kernel; backend/steps.h has the
 * calls. The function's further parameters depend on the step's kind:
 *
 *   MAP    (const ARGS *, int64_t item)                    light items, such as rows
 *   HEAVY  (const ARGS *, int64_t item)                    items that loop, such as leaves
 *   WARP   as HEAVY, but on a GPU a whole warp calls NAME_warp(), which the family's .cu defines
 *   BATCH  (const ARGS *, int64_t first, int32_t count)    up to QW_BATCH light items at once
 *   SUM    (const ARGS *, int64_t item, double *terms)     N exact sums (math/exact.h)
 *   TOTAL  (const ARGS *, int64_t item, int64_t *terms)    N sums of integers
 *   MAX    (const ARGS *, int64_t item, uint64_t *terms)   N maxima; see qw_sort_key()
 *   TALLY  (const ARGS *, int64_t item, qw_tally tally)    adds to the cells of a table of any size
 *
 * The N `terms`, at most QW_MAX_TERMS, start at 0. A step of any kind may also write its own item's
 * results, which saves a pass. BATCH is for items with a short loop inside, such as over classes:
 * with the items innermost, the CPU can vectorise. BATCH_SUM also takes `double *terms`, and sets
 * a term of its one sum for each item.
 *
 * Steps come in families, each a module of kernels and made of three files:
 *
 *   steps/fruit.h              #define QW_FRUIT_STEPS(STEP) \
 *                                  STEP(MAP, qw_peel, qw_peel_args, 0) \
 *                                  STEP(SUM, qw_weigh, qw_weigh_args, 2)
 *                              QW_FRUIT_STEPS(QW_DECLARE_STEP)
 *
 *   backend/cpu/steps/fruit.c  #include "backend/cpu/step_loops.h"
 *                              #include "steps/fruit.h"
 *                              #define QW_FAMILY "steps_fruit"
 *                              QW_FRUIT_STEPS(QW_DEFINE_STEP)
 *
 *   kernels/steps/fruit.cu     #include "backend/cuda/kernels/step.cuh"
 *                              #include "steps/fruit.h"
 *                              QW_FRUIT_STEPS(QW_STEP_KERNEL) */
#ifndef QW_STEPS_STEP_H
#define QW_STEPS_STEP_H

#include "math/exact.h"

enum { QW_MAX_TERMS = 8 };

/* On a GPU the first QW_NEAR_CELLS of a table are gathered in shared memory, and the rest go
 * straight to global memory, where many items adding to one cell are slow. */
enum { QW_NEAR_CELLS = 6144 };

#if defined(QW_KERNELS_DEVICE_CUH)

#define QW_DECLARE_STEP(kind, name, args_type, n_terms)

enum { QW_BATCH = 1 };

/* A near cell is two 32-bit halves, since shared memory has no 64-bit addition. */
typedef struct qw_tally {
    int64_t *cells;
    uint32_t *low;
    uint32_t *high;
    int32_t n_near;
} qw_tally;

QW_INLINE void qw_tally_add(qw_tally tally, int64_t cell, int64_t value) {
    if (cell >= tally.n_near) {
        qw_atomic_add(tally.cells + cell, value);
        return;
    }
    const uint32_t low = (uint32_t)value;
    const uint32_t carry = qw_atomic_add(tally.low + cell, low) + low < low;
    const uint32_t high = (uint32_t)((uint64_t)value >> 32) + carry;
    if (high) qw_atomic_add(tally.high + cell, high);
}

QW_INLINE void qw_tally_count(qw_tally tally, int64_t cell) {
    if (cell < tally.n_near)
        qw_atomic_add(tally.low + cell, 1U);
    else
        qw_atomic_add(tally.cells + cell, (int64_t)1);
}

QW_INLINE int64_t qw_step_add(int64_t *at, int64_t value) {
    return qw_atomic_add(at, value);
}

QW_INLINE void qw_step_raise(uint64_t *at, uint64_t value) {
    if (value > qw_load_fresh(at)) qw_atomic_max(at, value);
}

#else

#define QW_DECLARE_STEP(kind, name, args_type, n_terms) \
    extern const struct qw_step name##_step;            \
    typedef args_type name##_step_args;

enum { QW_BATCH = 128 };

/* Each thread has a table of its own. */
typedef struct qw_tally {
    int64_t *cells;
} qw_tally;

QW_INLINE void qw_tally_add(qw_tally tally, int64_t cell, int64_t value) {
    tally.cells[cell] += value;
}

/* Adds 1, more cheaply. Not for a cell that qw_tally_add() also reaches. */
QW_INLINE void qw_tally_count(qw_tally tally, int64_t cell) {
    tally.cells[cell]++;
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
