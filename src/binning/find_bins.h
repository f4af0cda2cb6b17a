/* Finding every column's bins from a sample, as the parameters ask. */
#ifndef QW_BINNING_FIND_BINS_H
#define QW_BINNING_FIND_BINS_H

#include "backend/bin.h"
#include "binning/binning.h"
#include "params/params.h"

/* What the sample shows of a column, beyond its bins. */
typedef struct qw_column_facts {
    int32_t top_bin;      /* the one with the most rows */
    int32_t n_marks;      /* the rows in the others */
    int32_t n_identities; /* see binning/categories.h */
} qw_column_facts;

typedef struct qw_bin_finder qw_bin_finder;

/* Checks the parameters that speak of columns, and reads the forced bins. Both are borrowed. */
qw_status qw_bin_finder_create(const qw_params *params, const qw_schema *schema,
                               bool has_lent_levels, qw_bin_finder **out, qw_error *err);
void qw_bin_finder_free(qw_bin_finder *finder);

/* Makes a binning whose storage is still to be chosen. The sample is of `n_rows`, and the schema
 * has its final levels. */
qw_status qw_bin_finder_run(qw_bin_finder *finder, int64_t n_rows, const qw_sample *sample,
                            qw_backend *backend, qw_binning **out, qw_error *err);

/* For each column, whether categorical_feature names it. */
const bool *qw_bin_finder_named(const qw_bin_finder *finder);

/* For each column, after a run. */
const qw_column_facts *qw_bin_finder_facts(const qw_bin_finder *finder);

#endif
