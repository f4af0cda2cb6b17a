/* A pile: copies of sampled rows, for when the tables that they came from cannot be read in place.
 * Dense rows are kept in float32 for as long as that holds them, and sparse rows stay sparse. */
#ifndef QW_DATA_PILE_H
#define QW_DATA_PILE_H

#include "backend/bin.h"
#include "data/crew.h"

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
} qw_pile;

/* Frees the rows. The shape, which is all that a new pile needs, stays. */
void qw_pile_clear(qw_pile *pile);

/* The rows may be on a GPU. On failure none is added. */
qw_status qw_pile_add(qw_pile *pile, qw_sample_part part, qw_crew *crew, qw_error *err);

/* Replaces each code of a column that has levels. */
void qw_pile_recode(qw_pile *pile, int32_t column, const int32_t *recoding);

/* All the rows as one table, which lasts until the pile changes. */
qw_status qw_pile_table(qw_pile *pile, qw_crew *crew, qw_table *out, qw_error *err);

/* Replaces the pile with those of all ranks, which call this together. */
qw_status qw_pile_gather(qw_pile *pile, qw_cluster *cluster, qw_crew *crew, qw_error *err);

/* Copies rows from a GPU, as a host table whose `values`, `offsets` and `indices` are the caller's,
 * even on failure. */
qw_status qw_fetch_rows(qw_sample_part part, qw_backend *worker, qw_table *out, qw_error *err);

#endif
