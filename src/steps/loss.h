/* The steps of the objectives that need no queries. */
#ifndef QW_STEPS_LOSS_H
#define QW_STEPS_LOSS_H

#include "math/loss.h"
#include "math/percentile.h"

#define QW_LOSS_STEPS(STEP)                              \
    STEP(MAX, qw_find_offender, qw_offender_args, 2)     \
    STEP(SUM, qw_sum_labels, qw_label_args, 2)           \
    STEP(TALLY, qw_count_classes, qw_label_args, 0)      \
    STEP(TALLY, qw_weigh_classes, qw_label_args, 0)      \
    STEP(TALLY, qw_count_unknown, qw_unknown_args, 0)    \
    STEP(MAP, qw_mask_unknown, qw_unknown_args, 0)       \
    STEP(MAP, qw_root_labels, qw_label_args, 0)          \
    STEP(MAP, qw_mape_weights, qw_label_args, 0)         \
    STEP(TOTAL, qw_count_small_labels, qw_label_args, 2) \
    STEP(MAP, qw_link_squares, qw_link_args, 0)          \
    STEP(MAP, qw_link_exps, qw_link_args, 0)             \
    STEP(MAP, qw_link_sigmoids, qw_link_args, 0)         \
    STEP(MAP, qw_link_softpluses, qw_link_args, 0)       \
    STEP(MAP, qw_link_rows, qw_link_args, 0)             \
    STEP(MAX, qw_greatest_weight, qw_percentile_args, 1) \
    STEP(TALLY, qw_bound_weights, qw_percentile_args, 0) \
    STEP(MAP, qw_scale_weights, qw_percentile_args, 0)   \
    STEP(TALLY, qw_fill_buckets, qw_percentile_args, 0)  \
    STEP(MAP, qw_pick_bucket, qw_percentile_args, 0)     \
    STEP(MAP, qw_find_neighbours, qw_percentile_args, 0) \
    STEP(MAP, qw_report_neighbours, qw_percentile_args, 0)

/* The family also has a step for each formula of objectives.def. */
#define QW_GRADIENT_MAP(STEP, formula) STEP(MAP, formula, qw_loss_args, 0)
#define QW_GRADIENT_BATCH(STEP, formula) STEP(BATCH, formula, qw_loss_args, 0)
#define QW_GRADIENT_NONE(STEP, formula)

QW_LOSS_STEPS(QW_DECLARE_STEP)
#define QW_OBJECTIVE(kind, name, aliases, step, formula, ...) \
    QW_GRADIENT_##step(QW_DECLARE_STEP, formula)
#include "math/objectives.def"

#endif
