/* Bin bounds that the user requires, through `forcedbins_filename`. */
#ifndef QW_DATA_FORCED_H
#define QW_DATA_FORCED_H

#include "math/bounds.h"
#include "params/params.h"

typedef struct qw_forced_bounds {
    double *values; /* in the order of the file */
    int32_t count;
} qw_forced_bounds;

/* Fills in a zeroed array with an entry for each column. The values are the caller's, even on
 * failure. A file that is not there is only warned of. */
qw_status qw_forced_bounds_read(const qw_params *params, int32_t n_columns, qw_forced_bounds *out,
                                qw_error *err);

/* qw_find_bounds() with forced bounds. `*bounds` is the caller's, and has room for one more. */
qw_status qw_find_forced_bounds(const qw_sorted *sorted, const qw_bound_rule *rule,
                                const qw_forced_bounds *forced, double **bounds, int32_t *n_bounds,
                                qw_error *err);

#endif
