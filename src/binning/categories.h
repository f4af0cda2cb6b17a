/* LightGBM's bins for a categorical column. */
#ifndef QW_BINNING_CATEGORIES_H
#define QW_BINNING_CATEGORIES_H

#include "base/error.h"
#include "math/bounds.h"

/* `*categories` is the caller's, and has the category of each bin. Values below -1 or from 2^31 up
 * count as missing; `*has_strays` says whether there were any. */
qw_status qw_find_categories(const qw_sorted *sorted, const qw_bound_rule *rule,
                             qw_bin_summary *summary, double **categories, bool *has_strays,
                             qw_error *err);

#endif
