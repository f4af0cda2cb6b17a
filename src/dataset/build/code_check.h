/* Numbers that are named categorical must be codes in every row, not only in the sample. Against
 * a reference's bins or known levels, any whole number will do, as in predicting. */
#ifndef QW_DATASET_BUILD_CODE_CHECK_H
#define QW_DATASET_BUILD_CODE_CHECK_H

#include "dataset/build/builder.h"

/* `source` has the rows from `first_row` on, and `context` is a qw_builder that knows its bins. */
qw_status qw_check_codes(void *context, const qw_source *source, int64_t first_row, qw_error *err);

#endif
