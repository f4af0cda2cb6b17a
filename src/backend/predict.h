/* Prediction on a back end: a plan is loaded once, and then applied to batches of rows. */
#ifndef QW_BACKEND_PREDICT_H
#define QW_BACKEND_PREDICT_H

#include "backend/backend.h"
#include "input/table.h"
#include "predict/plan.h"

/* A plan in the form that one back end wants. */
typedef struct qw_loaded_plan {
    const qw_plan *plan; /* borrowed */
    void *on_device;
} qw_loaded_plan;

/* Rows of a table in host memory or on the back end's GPU. Columns that it lacks are 0. */
typedef struct qw_predict_batch {
    const qw_source *source;
    int64_t first_row;
    int64_t n_rows;
    const qw_array *offsets; /* for the whole table; may be NULL */
    double *out;             /* for these rows, `width` values each */
    int64_t width;
    bool out_on_gpu;
    bool is_compact; /* contributions of only the columns that the plan uses */
} qw_predict_batch;

/* About what a row costs, in visits to a node; at least 1. */
static inline int64_t qw_predict_batch_row_steps(const qw_plan *plan,
                                                 const qw_predict_batch *batch) {
    const int64_t n_entries = batch->source->is_sparse ? batch->source->max_entries : 0;
    return plan->steps_per_row + batch->width + n_entries;
}

typedef struct qw_predict_ops {
    /* After a failure the plan must still be unloaded. */
    qw_status (*load)(qw_backend *backend, qw_loaded_plan *loaded, qw_error *err);
    void (*unload)(qw_backend *backend, qw_loaded_plan *loaded);

    /* How many rows like these, at least 1, fit in memory and take a fraction of a second. */
    int64_t (*batch_rows)(qw_backend *backend, const qw_plan *plan, const qw_predict_batch *batch);

    /* The results are complete when it returns. */
    qw_status (*run)(qw_backend *backend, const qw_loaded_plan *loaded,
                     const qw_predict_batch *batch, qw_error *err);
} qw_predict_ops;

#endif
