/* Whether float32 would blur labels. Training reads float32, as LightGBM does, unless it would; so
 * a Dataset keeps float64 labels beside the rounded ones wherever the two differ, and a share
 * decides from the rows of all ranks. */
#ifndef QW_DATASET_ROUNDING_H
#define QW_DATASET_ROUNDING_H

#include "dataset/field_values.h"

/* Makes `*out` from labels that `backend` can read. It is the caller's even on failure. */
qw_status qw_labels_round(const qw_array *labels, qw_backend *backend, qw_field_values **out,
                          qw_error *err);

qw_rounding qw_rounding_merge(qw_rounding a, qw_rounding b);
bool qw_rounding_blurs(qw_rounding rounding);

#endif
