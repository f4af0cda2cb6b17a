/* The concordance index; math/concordance.h says how. Every rank takes the rows of all. */
#ifndef QW_METRIC_CONCORDANCE_H
#define QW_METRIC_CONCORDANCE_H

#include "dataset/share.h"

typedef struct qw_concordance qw_concordance;

/* The labels are signed times, or pairs of bounds, and have been checked. `weight` is that of all
 * rows. `*out` is the caller's even on failure. */
qw_status qw_concordance_create(const qw_share *share, double weight, qw_concordance **out,
                                qw_error *err);
void qw_concordance_free(qw_concordance *concordance);

/* NaN if no two rows can be compared. */
qw_status qw_concordance_measure(const qw_concordance *concordance, const double *scores,
                                 double *out, qw_error *err);

#endif
