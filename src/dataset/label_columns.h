/* The shares that qw_share_column() gives, where labels have several columns. */
#ifndef QW_DATASET_LABEL_COLUMNS_H
#define QW_DATASET_LABEL_COLUMNS_H

#include "dataset/share.h"

/* All zeros is none. */
typedef struct qw_label_columns {
    qw_share *shares;
    char *masked; /* back-end memory: labels and weights of the columns that have unknown cells */
} qw_label_columns;

/* Completes `share`, and copies it for each column. All ranks call it together. A failure leaves
 * something to be released. */
qw_status qw_label_columns_make(qw_share *share, const bool *are_blurred, qw_label_columns *out,
                                qw_error *err);
void qw_label_columns_release(const qw_share *share, qw_label_columns *columns);

/* How many columns the labels have, at least 1. All processes call it together, and one without
 * rows goes by the others. */
qw_status qw_label_columns_count(const qw_dataset *dataset, int32_t *out, qw_error *err);

#endif
