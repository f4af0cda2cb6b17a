/* Copies of sampled rows, for when the tables that they came from cannot be read in place.
 * Dense rows are kept in float32 for as long as that holds them, and sparse rows stay sparse.
 * Rows from a GPU stay on it for as long as all the others are there too, and alike. */
#ifndef QW_DATASET_BUILD_SAMPLE_COPY_H
#define QW_DATASET_BUILD_SAMPLE_COPY_H

#include "dataset/build/backends.h"
#include "dataset/build/sample_copy_gpu.h"

typedef struct qw_sample_copy {
    int32_t n_columns;
    int64_t max_rows;

    int64_t n_dense_rows;
    qw_column *columns;

    int64_t n_sparse_rows;
    int64_t *offsets;
    int32_t *indices;
    double *values;
    size_t index_capacity;
    size_t value_capacity;

    qw_gpu_sample_copy on_gpu; /* empty unless there are no other rows */
} qw_sample_copy;

/* Frees the rows, which must go before their back ends do. The shape stays: it is all that a new
 * copy needs. */
void qw_sample_copy_clear(qw_sample_copy *copy);

/* The rows may be on a GPU. On failure none is added. */
qw_status qw_sample_copy_add(qw_sample_copy *copy, qw_sample_part part, qw_backends *backends,
                             qw_error *err);

/* Moves the rows that are on a GPU to the host. */
qw_status qw_sample_copy_leave_gpu(qw_sample_copy *copy, qw_backends *backends, qw_error *err);

/* Replaces each code of a column that has levels. */
qw_status qw_sample_copy_recode(qw_sample_copy *copy, int32_t column, const double *recoding,
                                qw_error *err);

/* All the rows as one table, which lasts until the sample copy changes. */
qw_status qw_sample_copy_table(qw_sample_copy *copy, qw_backends *backends, qw_table *out,
                               qw_error *err);

/* Replaces the rows with those of all ranks, which call this together. */
qw_status qw_sample_copy_gather(qw_sample_copy *copy, qw_cluster *cluster, qw_backends *backends,
                                qw_error *err);

#endif
