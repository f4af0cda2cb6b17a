/* Turns a family's list of steps into kernels; steps/step.h shows how.
 * Mapping: thread = item, striding over the grid; for WARP steps, warp = item; for BLOCK steps,
 *          block = a run of items.
 * Traffic: the step's own, and a few atomics a block.
 * Shared:  SUM: its qw_exact sums. TOTAL, MAX: a word a term. TALLY: the table's first counters.
 * Order:   integer sums and maxima, so scheduling cannot change the result. */
#ifndef QW_KERNELS_STEP_CUH
#define QW_KERNELS_STEP_CUH

#if defined(QW_STEPS_STEP_H)
#error "Include step.cuh before the steps"
#endif

#include "backend/cuda/kernels/device.cuh"

#include "backend/cuda/steps.h"
#include "steps/step.h"

/* ---- Exact sums ----------------------------------------------------------------------------- */

/* A thread keeps five consecutive limbs of each sum in registers. They follow its largest term, and
 * hold every term down to 2^-56 of that; the rare smaller one goes to the block's sum. */
enum { QW_WINDOW_LIMBS = 5, QW_WINDOW_SLACK = QW_WINDOW_LIMBS - 3 };

typedef struct qw_limb_window {
    int64_t limbs[QW_WINDOW_LIMBS];
    int32_t first;
} qw_limb_window;

QW_INLINE void qw_limb_window_raise(qw_limb_window *window, int32_t first, int64_t *block_sum) {
    const int32_t n_moves = QW_MIN(first - window->first, QW_WINDOW_LIMBS);
    QW_NO_UNROLL
    for (int32_t move = 0; move < n_moves; move++) {
        if (window->limbs[0]) qw_atomic_add(block_sum + window->first + move, window->limbs[0]);
        QW_UNROLL
        for (int32_t i = 1; i < QW_WINDOW_LIMBS; i++) window->limbs[i - 1] = window->limbs[i];
        window->limbs[QW_WINDOW_LIMBS - 1] = 0;
    }
    window->first = first;
}

QW_INLINE void qw_limb_window_add(qw_limb_window *window, double value, int64_t *block_sum) {
    const qw_exact_term term = qw_exact_split(value);
    if (term.first > window->first + QW_WINDOW_SLACK)
        qw_limb_window_raise(window, term.first - QW_WINDOW_SLACK, block_sum);
    const int32_t at = term.first - window->first;
    if (at < 0) {
        if (!(term.digits[0] | term.digits[1] | term.digits[2])) return;
        QW_UNROLL
        for (int32_t i = 0; i < 3; i++)
            qw_atomic_add(block_sum + term.first + i, (int64_t)term.digits[i]);
        return;
    }
    QW_UNROLL
    for (int32_t i = 0; i < QW_WINDOW_LIMBS; i++) {
        int32_t digit = 0;
        QW_UNROLL
        for (int32_t j = 0; j < 3; j++)
            if (i >= j && i - j <= QW_WINDOW_SLACK && at == i - j) digit = term.digits[j];
        window->limbs[i] += digit;
    }
}

QW_INLINE void qw_limb_window_flush(qw_limb_window *window, int64_t *block_sum) {
    qw_limb_window_raise(window, qw_warp_max(window->first), block_sum);
    QW_UNROLL
    for (int32_t i = 0; i < QW_WINDOW_LIMBS; i++) {
        const int64_t total = qw_warp_sum(window->limbs[i]);
        if (qw_lane() == 0 && total) qw_atomic_add(block_sum + window->first + i, total);
    }
}

/* ---- The kinds ------------------------------------------------------------------------------ */

/* Other warps hide the latency, so unrolling would only make the modules larger. */
#define QW_EACH_ITEM                                                            \
    QW_NO_UNROLL for (int64_t item = args.extent.first_item + qw_grid_thread(); \
                      item < args.extent.end_item; item += qw_grid_threads())
#define QW_EACH_COUNTER(count) QW_NO_UNROLL QW_FOR_EACH_IN_BLOCK(counter, count)
#define QW_EACH_TERM(n_terms) QW_UNROLL for (int32_t i = 0; i < (n_terms); i++)

#define QW_BODY_MAP(name, n_terms) QW_EACH_ITEM name(&args.step, item);
#define QW_BODY_HEAVY QW_BODY_MAP
#define QW_BODY_BATCH(name, n_terms) QW_EACH_ITEM name(&args.step, item, 1);

#define QW_BODY_WARP(name, n_terms)                                          \
    for (int64_t item = args.extent.first_item + qw_grid_thread() / QW_WARP; \
         item < args.extent.end_item; item += qw_grid_threads() / QW_WARP)   \
        name##_warp(&args.step, item);

#define QW_BODY_SUM(name, n_terms) QW_BODY_EXACT(name(&args.step, item, terms), n_terms)
#define QW_BODY_BATCH_SUM(name, n_terms) QW_BODY_EXACT(name(&args.step, item, 1, terms), 1)
#define QW_BODY_EXACT(call, n_terms)                                                    \
    QW_SHARED_ARRAY(int64_t, sums, (n_terms)*QW_EXACT_LIMBS);                           \
    QW_EACH_COUNTER((n_terms)*QW_EXACT_LIMBS) sums[counter] = 0;                        \
    qw_sync_block();                                                                    \
    qw_limb_window windows[n_terms] = {{{0}, 0}};                                       \
    QW_EACH_ITEM {                                                                      \
        double terms[n_terms] = {0};                                                    \
        call;                                                                           \
        QW_EACH_TERM(n_terms)                                                           \
        qw_limb_window_add(&windows[i], terms[i], &sums[i * QW_EXACT_LIMBS]);           \
    }                                                                                   \
    QW_EACH_TERM(n_terms) qw_limb_window_flush(&windows[i], &sums[i * QW_EXACT_LIMBS]); \
    qw_sync_block();                                                                    \
    QW_EACH_COUNTER((n_terms)*QW_EXACT_LIMBS)                                           \
    if (sums[counter]) qw_atomic_add(args.extent.counters + counter, sums[counter]);

#define QW_BODY_FOLD(name, n_terms, type, fold, fold_warp, fold_memory)    \
    QW_SHARED_ARRAY(type, of_block, n_terms);                              \
    QW_EACH_COUNTER(n_terms) of_block[counter] = 0;                        \
    qw_sync_block();                                                       \
    type own[n_terms] = {0};                                               \
    QW_EACH_ITEM {                                                         \
        type terms[n_terms] = {0};                                         \
        name(&args.step, item, terms);                                     \
        QW_EACH_TERM(n_terms) own[i] = fold(own[i], terms[i]);             \
    }                                                                      \
    QW_EACH_TERM(n_terms) {                                                \
        const type of_warp = fold_warp(own[i]);                            \
        if (qw_lane() == 0 && of_warp) fold_memory(&of_block[i], of_warp); \
    }                                                                      \
    qw_sync_block();                                                       \
    QW_EACH_COUNTER(n_terms)                                               \
    if (of_block[counter]) fold_memory((type *)args.extent.counters + counter, of_block[counter]);
#define QW_PLUS(a, b) ((a) + (b))
#define QW_BODY_TOTAL(name, n_terms) \
    QW_BODY_FOLD(name, n_terms, int64_t, QW_PLUS, qw_warp_sum, qw_atomic_add)
#define QW_BODY_MAX(name, n_terms) \
    QW_BODY_FOLD(name, n_terms, uint64_t, QW_MAX, qw_warp_max, qw_atomic_max)

#define QW_BODY_TALLY(name, n_terms)                                                               \
    QW_SHARED_DYNAMIC(uint32_t, halves);                                                           \
    const int32_t n_near = args.extent.n_near_counters;                                            \
    const qw_tally tally = {args.extent.counters, halves, halves + n_near, n_near};                \
    QW_EACH_COUNTER(2 * n_near) halves[counter] = 0;                                               \
    qw_sync_block();                                                                               \
    QW_EACH_ITEM name(&args.step, item, tally);                                                    \
    qw_sync_block();                                                                               \
    QW_EACH_COUNTER(n_near) {                                                                      \
        const int64_t value = (int64_t)((uint64_t)tally.high[counter] << 32 | tally.low[counter]); \
        if (value) qw_atomic_add(tally.counters + counter, value);                                 \
    }

#define QW_BODY_BLOCK(name, n_terms)                                 \
    const int64_t first = args.extent.first_item;                    \
    const int64_t count = args.extent.end_item - first;              \
    name##_block(&args.step, first + count * blockIdx.x / gridDim.x, \
                 first + count * (blockIdx.x + 1) / gridDim.x, args.extent.counters);

#define QW_STEP_KERNEL(kind, name, args_type, n_terms)                \
    typedef struct {                                                  \
        qw_step_extent extent;                                        \
        args_type step;                                               \
    } name##_launch;                                                  \
    QW_KERNEL(name##_kernel, name##_launch, QW_##kind##_THREADS, 0) { \
        QW_BODY_##kind(name, n_terms)                                 \
    }

#endif
