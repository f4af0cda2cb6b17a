/* Bin bounds that the user requires, through `forcedbins_filename`. */
#ifndef QW_BINNING_FORCED_H
#define QW_BINNING_FORCED_H

#include "math/forced.h"
#include "params/params.h"

/* Fills in a zeroed array with an entry for each column. The values are the caller's, even on
 * failure. A file that is not there is only warned of. */
qw_status qw_forced_bounds_read(const qw_params *params, int32_t n_columns, qw_forced_bounds *out,
                                qw_error *err);

#endif
