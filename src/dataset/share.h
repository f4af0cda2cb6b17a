/* A share: the rows of a Dataset that one rank works on, in the memory of that rank's back end.
 * With one device it is the whole Dataset. */
#ifndef QW_DATASET_SHARE_H
#define QW_DATASET_SHARE_H

#include "backend/backend.h"
#include "cluster/ranks.h"
#include "math/layout.h"
#include "math/rows.h"

struct qw_field_values;

typedef struct qw_share {
    qw_backend *backend;
    qw_ranks *ranks;
    qw_dataset *dataset;
    int64_t first_row; /* in the Dataset */
    int64_t n_rows;    /* below 2^31; may be 0 */
    int64_t n_global_rows;
    int64_t n_queries;
    int64_t n_global_queries; /* 0 without query data */
    int32_t n_positions;      /* distinct ones, on all ranks */
    int32_t n_input_columns;
    uint64_t version;       /* the Dataset's, when the share was made */
    int64_t n_init_classes; /* initial scores for each row; 0 if there are none */
    int32_t n_label_columns;
    int32_t n_partial_columns; /* of several: those that have an unknown label on any rank */

    /* Host memory. */
    const struct qw_binning *binning; /* binning/binning.h */
    const qw_feature *features;
    const qw_code_range *columns;
    const struct qw_share *plain;      /* once it is encoded: the rows as the Dataset has them */
    const struct qw_share *of_columns; /* see qw_share_column() */

    /* Back-end memory; NULL where the Dataset has none. */
    qw_bins bins;
    const float *labels;          /* column after column */
    const double *precise_labels; /* also, on all ranks, if float32 would blur them */
    const float *weights;
    const int32_t *query_starts; /* n_queries + 1, from 0 */
    const int32_t *positions;    /* numbered alike on all ranks */
    const float *raw_values;     /* for linear trees: feature after feature */
    qw_run_map global_rows;
    qw_run_map global_queries;

    /* Only in a share of one column among several. */
    const struct qw_share *whole;
    int64_t n_unknown;       /* of its labels, on all ranks */
    const uint8_t *is_known; /* in back-end memory; NULL if all are */
} qw_share;

/* The same rows with only one column of the labels. Among several columns a NaN is unknown, and
 * here it has the label 1, which every objective and metric takes, and the weight 0. */
static inline const qw_share *qw_share_column(const qw_share *share, int32_t column) {
    return share->of_columns ? &share->of_columns[column] : share;
}

/* Takes part `part` of `n_parts` nearly equal ones, cut between queries, and copies to the back end
 * whatever is not there yet. All ranks call it together. */
qw_status qw_share_create(qw_dataset *dataset, int32_t part, int32_t n_parts, qw_backend *backend,
                          qw_ranks *ranks, qw_share **out, qw_error *err);

/* Gives the share an encoded binning (binning/encoding.h), which must outlast it. */
qw_status qw_share_encode(qw_share *share, const struct qw_binning *binning, bool is_training,
                          qw_error *err);

/* Comes before its back end is freed. */
void qw_share_free(qw_share *share);

/* Copies its rows of values that are for the whole Dataset, class after class, to back-end memory.
 */
qw_status qw_share_copy_rows(const qw_share *share, struct qw_field_values *values,
                             int64_t n_classes, void *out, qw_error *err);

#endif
