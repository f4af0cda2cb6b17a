/* The number that an encoder gives each level of a category column. */
#ifndef QW_BINNING_LEVEL_VALUES_H
#define QW_BINNING_LEVEL_VALUES_H

#include "math/level_sums.h"
#include "params/params.h"

enum { QW_ALL_FOLDS = -1 };

/* One column's records (math/level_sums.h). Levels are its bins, so level 0 has the missing values
 * and the categories that are too rare for a bin. */
typedef struct qw_level_sums {
    const qw_level_layout *layout;
    const int64_t *records;
    int32_t n_levels;
} qw_level_sums;

/* One encoder, for one target. */
typedef struct qw_level_rule {
    qw_level_sums sums;
    bool is_count;
    int32_t target;
    double prior;
    double prior_weight; /* in the units of the rows' weights */
} qw_level_rule;

int64_t qw_level_rows(const qw_level_sums *sums, int32_t level);

/* Level 0 is not, nor is one that has a single row. */
bool qw_level_is_seen(const qw_level_sums *sums, int32_t level);

qw_level_rule qw_level_rule_of(const qw_level_sums *sums, qw_category_encoder encoder,
                               int32_t target, double prior_weight);

/* From the rows outside a fold, or from all for QW_ALL_FOLDS. */
double qw_level_value(const qw_level_rule *rule, int32_t level, int32_t fold);

#endif
