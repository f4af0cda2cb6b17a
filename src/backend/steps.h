/* Running steps (steps/step.h), and the two passes that cannot be steps: sorts and prefix sums.
 * Pointers in a step's arguments are to the back end's memory. */
#ifndef QW_BACKEND_STEPS_H
#define QW_BACKEND_STEPS_H

#include "backend/backend.h"
#include "steps/step.h"

typedef enum qw_step_kind {
    QW_STEP_MAP,
    QW_STEP_HEAVY,
    QW_STEP_WARP,
    QW_STEP_SUM,
    QW_STEP_TOTAL,
    QW_STEP_MAX,
    QW_STEP_TALLY,
    QW_STEP_BLOCK,
    QW_STEP_BATCH = QW_STEP_MAP,
    QW_STEP_BATCH_SUM = QW_STEP_SUM
} qw_step_kind;

enum { QW_MAX_STEP_BYTES = 2048 }; /* of arguments */

/* Runs items `first` to `end - 1` on the host, adding their results to `counters`. */
typedef void qw_step_loop(const void *args, int64_t first, int64_t end, int64_t *counters);

typedef struct qw_step {
    qw_step_kind kind;
    int32_t n_terms;
    size_t args_bytes;
    qw_step_loop *plain_loop;
    qw_step_loop *avx2_loop;
    const char *family;
    const char *kernel;
} qw_step;

typedef struct qw_step_call {
    const qw_step *step;
    const void *args; /* in host memory; may be reused as soon as the call returns */
    int64_t n_items;
    int32_t item_rows; /* set where an item is several rows' work: for threads, and watchdogs */
} qw_step_call;

/* Names a step, and checks the type of its arguments: QW_STEP(qw_peel, &args, n_rows). */
#define QW_STEP(name, args, n_items) \
    ((qw_step_call){&name##_step, (const name##_step_args *){args}, n_items, 1})

/* Queues a MAP, BATCH, HEAVY or WARP step. */
qw_status qw_steps_run(qw_backend *backend, qw_step_call call, qw_error *err);

/* Queues a step of another kind, which adds its results to `counters`, or raises them. These are in
 * back-end memory: N qw_exact, N integers, or a tally's table. */
qw_status qw_steps_add(qw_backend *backend, qw_step_call call, int64_t *counters,
                       int64_t n_counters, qw_error *err);

/* These wait, and give the results in host memory: of a TOTAL or TALLY step, and of a MAX step.
 * cluster/reduce.h has those over several ranks. */
qw_status qw_steps_total(qw_backend *backend, qw_step_call call, int64_t *out, int64_t n_counters,
                         qw_error *err);
qw_status qw_steps_max(qw_backend *backend, qw_step_call call, uint64_t *out, qw_error *err);

/* A stable, ascending sort, in place, by bits `first_bit` to `end_bit - 1` of the keys. Segments
 * lie one after another, are of one length, and are sorted separately. */
typedef struct qw_sort {
    uint64_t *keys;
    uint32_t *values;   /* move with their keys; may be NULL */
    int64_t n_items;    /* of a segment; below 2^31 */
    int32_t n_segments; /* 0 means 1 */
    int32_t first_bit;  /* a multiple of 8, as is end_bit */
    int32_t end_bit;
} qw_sort;

/* Takes as much memory again while it runs. */
qw_status qw_steps_sort(qw_backend *backend, const qw_sort *sort, qw_error *err);

/* Replaces each value with the sum of those before it. */
qw_status qw_steps_scan(qw_backend *backend, int64_t *values, int64_t count, qw_error *err);

/* A card that drives a display ends kernels that last seconds. This is how many rows' work one
 * launch may be there, and 0 on any other device. Steps keep to it by themselves. */
int64_t qw_steps_launch_rows(const qw_backend *backend);

typedef struct qw_step_ops {
    qw_status (*run)(qw_backend *backend, qw_step_call call, int64_t *counters, int64_t n_counters,
                     qw_error *err);
    /* There is at least one segment, of at least two items. `spare` is a second set of arrays. */
    qw_status (*sort)(qw_backend *backend, const qw_sort *sort, const qw_sort *spare,
                      qw_error *err);
    qw_status (*scan)(qw_backend *backend, int64_t *values, int64_t count, qw_error *err);
    int64_t (*launch_rows)(const qw_backend *backend); /* may be NULL */
} qw_step_ops;

#endif
