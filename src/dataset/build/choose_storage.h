/* Choosing how each feature is stored: in columns of its own, in a bundle, or in the sparse store.
 * The choice affects only speed and memory. It depends on the sample as a set of rows, so it is the
 * same on every device and rank. */
#ifndef QW_DATASET_BUILD_CHOOSE_STORAGE_H
#define QW_DATASET_BUILD_CHOOSE_STORAGE_H

#include "binning/find_bins.h"
#include "dataset/build/backends.h"

enum { QW_MAX_SPREAD_COLUMNS = 8 };

typedef struct qw_storage_job {
    qw_binning *binning;
    const qw_column_facts *facts;
    const qw_sample *sample;
    qw_backends *backends;
} qw_storage_job;

/* Sets each input column's storage, absent bin and bundle. */
qw_status qw_choose_storage(const qw_storage_job *job, qw_error *err);

/* Groups the `candidates`, which are input columns, by setting `bundles[column]` to the lowest
 * column of its bundle. The others' entries are left alone. */
qw_status qw_bundles_find(const qw_storage_job *job, const int32_t *candidates, int32_t count,
                          int32_t *bundles, qw_error *err);

#endif
