/* Steps: row-wise work that is written once and runs on both devices.
 *
 * A step is a QW_INLINE function of its arguments and an item's number. Items run in any order and
 * at the same time, so one must not touch what another writes, except through math/tally.h.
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
 *   TALLY  (const ARGS *, int64_t item, qw_tally tally)    adds to a table of counters, of any size
 *   BLOCK  as TALLY, but on a GPU each block calls NAME_block() for its share of the items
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
 *                              QW_FRUIT_STEPS(QW_STEP_KERNEL)
 *
 * The families, in the order in which a run meets them:
 *
 *   input.h   checking, converting and copying the caller's arrays
 *   array.h   rearranging and summarising arrays
 *   bin.h     finding bins and encoding rows on a GPU
 *   category.h  encoding category columns by their labels
 *   loss.h    the objectives that need no queries
 *   spread.h  expectiles and the normal distribution
 *   survival.h  the objectives, metrics and curves of survival
 *   query.h   the objectives and metrics that work on queries
 *   sample.h  drawing a round's rows, and finding its scales
 *   grow.h    the passes of tree growth that both devices share
 *   score.h   sums over a tree's leaves, and adding trees to scores
 *   shared.h  one tree for several outputs: its sketch, its leaves, and adding it to scores
 *   metric.h  the metrics that need no queries
 */
#ifndef QW_STEPS_STEP_H
#define QW_STEPS_STEP_H

#include "math/tally.h"

enum { QW_MAX_TERMS = 8 };

#if defined(QW_KERNELS_DEVICE_CUH)
#define QW_DECLARE_STEP(kind, name, args_type, n_terms)
#else
#define QW_DECLARE_STEP(kind, name, args_type, n_terms) \
    extern const struct qw_step name##_step;            \
    typedef args_type name##_step_args;
#endif

#endif
