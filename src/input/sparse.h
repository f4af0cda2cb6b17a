/* Compressed sparse matrices on the host. A line is a row of CSR or a column of CSC. */
#ifndef QW_INPUT_SPARSE_H
#define QW_INPUT_SPARSE_H

#include "input/table.h"

typedef struct qw_sparse {
    qw_csr csr; /* `values` may be NULL, for a bare pattern */
    int64_t n_lines;
    int64_t n_indices; /* indices are below this */
    int64_t n_values;  /* the length of `indices` and `values` */
} qw_sparse;

qw_sparse qw_sparse_of_table(const qw_table *table);

/* Checks all offsets and indices, and finds the longest line. `pool` may be NULL. */
qw_status qw_sparse_check(const qw_sparse *matrix, qw_pool *pool, int64_t *longest, qw_error *err);

/* The same, given what another device found out. */
qw_status qw_sparse_judge(const qw_sparse *matrix, const qw_sparse_findings *findings,
                          qw_error *err);

/* Each line of `out` has its values in the order that they were stored in. Its offsets are int64_t,
 * its indices int32_t, and all its arrays lie in `*memory`, which is the caller's even on failure.
 * The matrix was checked, and has under 2^31 lines. */
qw_status qw_sparse_transpose(const qw_sparse *matrix, qw_pool *pool, qw_csr *out, void **memory,
                              qw_error *err);

#endif
