/* Numbers for the rows of a Dataset, which never change once written and count their references.
 * Those that were made on a GPU stay there until the host asks for them. */
#ifndef QW_DATASET_FIELD_VALUES_H
#define QW_DATASET_FIELD_VALUES_H

#include "backend/backend.h"
#include "dataset/dataset.h"

/* What rounding to float32 does to some labels. See dataset/rounding.h. */
typedef struct qw_rounding {
    double least; /* of the finite ones */
    double greatest;
    double worst_error;
    int64_t n_moved; /* by 1 or more */
    int64_t n_labels;
} qw_rounding;

typedef struct qw_field_values {
    atomic_int n_references;
    int64_t length;
    qw_dtype dtype;
    void *host;          /* set under the Dataset's lock */
    int32_t *renumbered; /* likewise: positions by first appearance, once they have been read */
    void *device;
    qw_backend *backend; /* holds `device`; used under the Dataset's lock */

    /* Only for labels. */
    int32_t n_columns;
    qw_rounding *roundings;          /* one for each column */
    struct qw_field_values *precise; /* as float64; NULL if rounding changes none */
} qw_field_values;

/* Not yet written. `gpu` may be QW_CPU. */
qw_status qw_field_values_create(qw_dtype dtype, int64_t length, int32_t gpu, qw_field_values **out,
                                 qw_error *err);

/* Both accept NULL. */
qw_field_values *qw_field_values_retain(qw_field_values *values);
void qw_field_values_free(qw_field_values *values);

/* Where they were made: a GPU or QW_CPU, and the memory there. */
static inline int32_t qw_field_values_gpu(const qw_field_values *values) {
    return values->backend ? values->backend->gpu : QW_CPU;
}

static inline void *qw_field_values_data(const qw_field_values *values) {
    return values->backend ? values->device : values->host;
}

/* The values before any rounding. Accepts NULL. */
static inline qw_field_values *qw_field_values_given(qw_field_values *values) {
    return values && values->precise ? values->precise : values;
}

/* Makes sure of `values->host`. */
qw_status qw_field_values_to_host(const qw_dataset *dataset, qw_field_values *values,
                                  qw_error *err);

/* Queues a copy of some of them to a back end's memory. */
qw_status qw_field_values_copy(const qw_dataset *dataset, qw_field_values *values, qw_row_run items,
                               qw_backend *backend, void *to, qw_error *err);

#endif
