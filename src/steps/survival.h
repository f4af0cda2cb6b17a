/* The steps of the survival objectives, their metrics and their curves. */
#ifndef QW_STEPS_SURVIVAL_H
#define QW_STEPS_SURVIVAL_H

#include "math/concordance.h"
#include "math/cox.h"
#include "math/survival_curve.h"
#include "steps/step.h"

#define QW_SURVIVAL_STEPS(STEP)                            \
    STEP(MAX, qw_find_bad_bounds, qw_bounds_check_args, 3) \
    STEP(TOTAL, qw_count_bounded, qw_aft_args, 4)          \
    STEP(MAP, qw_aft_gradient, qw_aft_args, 0)             \
    STEP(SUM, qw_sum_aft, qw_aft_args, 3)                  \
    STEP(SUM, qw_interval_accuracy_metric, qw_aft_args, 1) \
    STEP(TOTAL, qw_count_times, qw_loss_args, 1)           \
    STEP(MAP, qw_key_event, qw_cox_args, 0)                \
    STEP(MAP, qw_count_times_reached, qw_cox_args, 0)      \
    STEP(MAX, qw_bound_hazards, qw_cox_args, 4)            \
    STEP(MAP, qw_sum_hazards, qw_cox_args, 0)              \
    STEP(MAP, qw_read_hazards, qw_cox_args, 0)             \
    STEP(MAP, qw_hazard_steps, qw_cox_args, 0)             \
    STEP(MAP, qw_run_chunk, qw_running_args, 0)            \
    STEP(MAP, qw_add_earlier_chunks, qw_running_args, 0)   \
    STEP(MAP, qw_cox_gradient, qw_cox_args, 0)             \
    STEP(SUM, qw_cox_metric, qw_cox_args, 2)               \
    STEP(MAP, qw_list_entries, qw_concordance_args, 0)     \
    STEP(MAP, qw_number_entry, qw_concordance_args, 0)     \
    STEP(MAP, qw_position_entry, qw_concordance_args, 0)   \
    STEP(MAP, qw_list_risk, qw_concordance_args, 0)        \
    STEP(MAP, qw_key_entry, qw_concordance_args, 0)        \
    STEP(MAP, qw_fetch_entry, qw_concordance_args, 0)      \
    STEP(MAP, qw_weigh_entry, qw_concordance_args, 0)      \
    STEP(SUM, qw_sum_tied_pairs, qw_concordance_args, 1)   \
    STEP(SUM, qw_part_entries, qw_concordance_args, 1)     \
    STEP(MAP, qw_survive, qw_survival_args, 0)

QW_SURVIVAL_STEPS(QW_DECLARE_STEP)

#endif
