/* Whether float32 would blur labels. Training reads float32, as LightGBM does, unless it would; so
 * a Dataset keeps float64 labels beside the rounded ones wherever the two differ, and a share
 * decides for each column, from the rows of all ranks. */
#ifndef QW_DATASET_ROUNDING_H
#define QW_DATASET_ROUNDING_H

#include "dataset/field_values.h"

/* Makes `*out` from columns of `n_rows` labels that `backend` can read. It is the caller's even on
 * failure. */
qw_status qw_labels_round(const qw_array *labels, int64_t n_rows, qw_backend *backend,
                          qw_field_values **out, qw_error *err);

/* Whether any column is, going by this process's rows. */
bool qw_labels_are_blurred(const qw_field_values *labels);

qw_rounding qw_rounding_merge(qw_rounding a, qw_rounding b);
bool qw_rounding_blurs(qw_rounding rounding);

#endif
