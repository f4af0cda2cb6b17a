/* Numbering the positions at which rows were shown. */
#ifndef QW_DATASET_POSITIONS_H
#define QW_DATASET_POSITIONS_H

#include "dataset/field_values.h"

/* The distinct values, ascending, which are the caller's. `*count` goes from that of `positions` to
 * theirs. */
qw_status qw_distinct_positions(const int32_t *positions, int64_t *count, int32_t **out,
                                qw_error *err);

/* The same for a Dataset's, which are searched where they lie, and may be NULL. */
qw_status qw_positions_list(const qw_dataset *dataset, const qw_field_values *positions,
                            int64_t *count, int32_t **out, qw_error *err);

/* Replaces positions in back-end memory with their places among the distinct ones. */
qw_status qw_positions_number(qw_backend *backend, const int32_t *distinct, int32_t n_distinct,
                              int32_t *positions, int64_t length, qw_error *err);

/* Sets `renumbered`, from the copy on the host. */
qw_status qw_positions_renumber(qw_field_values *positions, qw_error *err);

#endif
