/* The steps of the objectives and metrics that work on queries. */
#ifndef QW_STEPS_QUERY_H
#define QW_STEPS_QUERY_H

#include "math/ranking.h"

#define QW_QUERY_STEPS(STEP)                             \
    STEP(MAX, qw_query_length, qw_order_args, 1)         \
    STEP(MAP, qw_find_query, qw_order_args, 0)           \
    STEP(MAP, qw_fill_discounts, qw_order_args, 0)       \
    STEP(MAP, qw_make_place_keys, qw_order_args, 0)      \
    STEP(MAP, qw_order_runs, qw_order_args, 0)           \
    STEP(MAP, qw_merge_runs, qw_order_args, 0)           \
    STEP(HEAVY, qw_invert_ideals, qw_cutoff_args, 0)     \
    STEP(SUM, qw_survey_query, qw_cutoff_args, 1)        \
    STEP(TALLY, qw_sum_ndcg, qw_cutoff_args, 0)          \
    STEP(TALLY, qw_sum_map, qw_cutoff_args, 0)           \
    STEP(WARP, qw_lambdarank, qw_lambda_args, 0)         \
    STEP(HEAVY, qw_lambda_factor, qw_lambda_args, 0)     \
    STEP(MAP, qw_lambda_finish, qw_lambda_args, 0)       \
    STEP(TALLY, qw_count_positions, qw_position_args, 0) \
    STEP(TALLY, qw_sum_positions, qw_position_args, 0)   \
    STEP(HEAVY, qw_move_offsets, qw_position_args, 0)    \
    STEP(HEAVY, qw_xendcg, qw_xendcg_args, 0)

QW_QUERY_STEPS(QW_DECLARE_STEP)

#endif
