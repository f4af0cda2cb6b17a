/* A pile: copies of sampled rows, for when the tables that they came from cannot be read in place.
 * Dense rows are kept in float32 for as long as that holds them, and sparse rows stay sparse.
 * Rows from a GPU stay on it for as long as all the others are there too, and alike. */
#ifndef QW_DATASET_BUILD_SAMPLE_COPY_H
#define QW_DATASET_BUILD_SAMPLE_COPY_H

#include "dataset/build/backends.h"
#include "dataset/build/sample_copy_gpu.h"

typedef struct qw_pile {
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

    qw_hoard on_gpu; /* empty unless there are no other rows */
} qw_pile;

/* Frees the rows, before their crew ends. The shape, which is all that a new pile needs, stays. */
void qw_pile_clear(qw_pile *pile);

/* The rows may be on a GPU. On failure none is added. */
qw_status qw_pile_add(qw_pile *pile, qw_sample_part part, qw_crew *crew, qw_error *err);

/* Moves the rows that are on a GPU to the host. */
qw_status qw_pile_leave_gpu(qw_pile *pile, qw_crew *crew, qw_error *err);

/* Replaces each code of a column that has levels. */
void qw_pile_recode(qw_pile *pile, int32_t column, const int32_t *recoding);

/* All the rows as one table, which lasts until the pile changes. */
qw_status qw_pile_table(qw_pile *pile, qw_crew *crew, qw_table *out, qw_error *err);

/* Replaces the pile with those of all ranks, which call this together. */
qw_status qw_pile_gather(qw_pile *pile, qw_cluster *cluster, qw_crew *crew, qw_error *err);

#endif
