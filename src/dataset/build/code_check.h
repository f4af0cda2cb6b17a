/* Numbers that are named categorical must be codes in every row, not only in the sample. */
#ifndef QW_DATASET_BUILD_CODE_CHECK_H
#define QW_DATASET_BUILD_CODE_CHECK_H

#include "dataset/build/backends.h"
#include "dataset/dataset.h"

/* `source` has the rows from `first_row` on, of a Dataset whose bins are known. */
qw_status qw_check_codes(const qw_dataset *dataset, const qw_source *source, int64_t first_row,
                         qw_backends *backends, qw_error *err);

#endif
