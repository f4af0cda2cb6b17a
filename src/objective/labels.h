/* What objectives and metrics ask of a share's labels and weights. All ranks make these calls
 * together, and the answers cover the rows of all. */
#ifndef QW_OBJECTIVE_LABELS_H
#define QW_OBJECTIVE_LABELS_H

#include "dataset/share.h"
#include "math/objectives.h"
#include "params/params.h"

/* Who is asking, for messages: "objective poisson". */
typedef struct qw_asker {
    const char *role;
    const char *name;
} qw_asker;

/* Fails naming the first row that offends, and its value. */
qw_status qw_labels_check(const qw_share *share, qw_asker asker, qw_label_rule rule,
                          const qw_params *params, qw_error *err);

/* Likewise, for what every objective and metric asks of the weights. */
qw_status qw_weights_check(const qw_share *share, qw_asker asker, const qw_params *params,
                           qw_error *err);

/* `mape` divides by no less than 1, which guards it against a few labels near 0. Fails if nearly
 * all are that small, since it would then be the absolute error. */
qw_status qw_labels_check_percentages(const qw_share *share, const char *role, qw_error *err);

/* Returns `status`, after adding to its message which of several columns the share is of. */
qw_status qw_blame_column(qw_status status, const qw_share *share, qw_error *err);

typedef struct qw_label_sums {
    double weight;
    double weighted_labels;
} qw_label_sums;

qw_status qw_labels_sum(const qw_share *share, qw_label_sums *out, qw_error *err);

/* These give `n_classes + 1` numbers, the last for the rows of no class. With one class, it is that
 * of the positive labels. */
qw_status qw_labels_count_classes(const qw_share *share, int32_t n_classes, int64_t *out,
                                  qw_error *err);
qw_status qw_labels_weigh_classes(const qw_share *share, int32_t n_classes, bool ignores_signs,
                                  double *out, qw_error *err);

#endif
