/* LightGBM's bins for a categorical column. */
#ifndef QW_BINNING_CATEGORIES_H
#define QW_BINNING_CATEGORIES_H

#include "base/error.h"
#include "math/bounds.h"

/* What is said of a value that fails qw_is_code(). */
#define QW_NO_CODE                                                                           \
    "is no category code. Codes are whole numbers from 0 to 2147483647, and -1 is missing. " \
    "Give it a category type, or number its values"

typedef struct qw_categories {
    /* Set by the caller. */
    bool is_text;        /* the codes stand for texts, which may be identifiers */
    int32_t n_own_texts; /* how many the data came with, used or not; 0 if a model lent them */

    qw_bin_summary summary;
    double *of_bins;      /* the caller's: each bin's category */
    int32_t n_identities; /* if the texts hardly repeat, how many are seen at most twice; else 0 */
} qw_categories;

/* Fails at a value that is no code and not -1. A text seen once gets no bin in an identifier. */
qw_status qw_find_categories(const qw_sorted *sorted, const qw_bound_rule *rule, qw_categories *out,
                             qw_error *err);

#endif
