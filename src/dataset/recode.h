/* A share's rows with their category columns encoded (binning/encoding.h). */
#ifndef QW_DATASET_RECODE_H
#define QW_DATASET_RECODE_H

#include "binning/binning.h"
#include "dataset/share.h"
#include "steps/category.h"

qw_row_folds qw_share_folds(const qw_share *share, uint64_t key, int32_t n_folds);

/* Writes the rows in the share's own memory, which qw_recoded_free() releases, also after a
 * failure. Training rows get the values of the other folds, and others those of all. */
qw_status qw_share_recode(const qw_share *share, const qw_binning *binning, bool is_training,
                          qw_share *out, qw_error *err);
void qw_recoded_free(qw_share *recoded);

#endif
