/* The mean and the standard deviation of a normal distribution.
 *
 * The mean's derivatives are per deviation of the labels, and all are per typical weight. A split's
 * gain is then twice a log likelihood ratio whatever the units, and chi-squared if it fits only
 * noise.
 *
 * Plain maximum likelihood gives intervals that are too narrow, and narrower with every round: the
 * errors on the training rows shrink as the mean fits their noise, and the scale follows them down.
 * `normal_calibration` prunes the branches that do not beat noise, and fits the scale to errors
 * that are enlarged to what new rows would have. Its four numbers were chosen on data with known
 * noise. */
#include "cluster/reduce.h"
#include "objective/labels.h"
#include "objective/own.h"
#include "steps/spread.h"

/* The gain that each split must bring. Noise in the scale does more harm than noise in the mean. */
#define COST_OF_MEAN_SPLIT 4.0
#define COST_OF_SCALE_SPLIT 12.0

/* A value fitted to n rows makes new rows' squared errors larger than theirs by a share 2 / n. A
 * split was also the best of many, and counts for this times ln(1 + features) in place of the 2.
 * The shares compound, a little more slowly than an exponential. */
#define OPTIMISM_OF_SPLIT 8.4

/* Where the rows fill few leaves of `min_data_in_leaf`, a split had few thresholds to choose from.
 * With this many it counts half. */
#define FEW_LEAVES 6.0

static double optimism_of_split(const qw_share *share, const qw_params *params) {
    const double n_rows = (double)share->n_global_rows;
    const double freedom = n_rows / (n_rows + FEW_LEAVES * params->min_data_in_leaf);
    return OPTIMISM_OF_SPLIT * qw_log1p(share->bins.n_features) * freedom;
}

static qw_status set_up(qw_own_loss *loss, const qw_params *params, qw_error *err) {
    const qw_share *share = loss->share;
    qw_label_sums labels;
    double sums[2];
    QW_CHECK(qw_labels_sum(share, &labels, err));
    const qw_constant_args args = {loss->rows, labels.weighted_labels / labels.weight};
    QW_CHECK(qw_reduce_sum(share->backend, share->ranks,
                           QW_STEP(qw_sum_spread, &args, share->n_rows), sums, err));
    const double n_effective = labels.weight * labels.weight / sums[1];
    loss->normal = (qw_normal_state){.is_calibrated = params->normal_calibration,
                                     .mean = args.score,
                                     .deviation = sqrt(sums[0] / labels.weight),
                                     .split_share = optimism_of_split(share, params) / n_effective,
                                     .weight_unit = sums[1] / labels.weight};
    if (params->normal_calibration) {
        loss->normal.split_costs[0] = COST_OF_MEAN_SPLIT;
        loss->normal.split_costs[1] = COST_OF_SCALE_SPLIT;
    }
    /* The mean of equal labels may be a rounding away from them. */
    if (loss->normal.deviation > 1e-15 * fabs(args.score)) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "The objective normal needs labels that differ, but all that have weight are "
                   "the same: their standard deviation is 0");
}

static qw_status initial_scores(const qw_own_loss *loss, double *out, qw_error *err) {
    (void)err;
    out[0] = loss->normal.mean;
    out[1] = qw_log_e(loss->normal.deviation);
    return QW_OK;
}

static qw_status gradients(qw_own_loss *loss, qw_error *err) {
    const qw_share *share = loss->share;
    qw_normal_state *state = &loss->normal;
    qw_normal_args args = {loss->rows, state->deviation, state->weight_unit, 1};
    if (state->is_calibrated) {
        const double excess = state->split_share * state->n_fitted;
        const double root = (1 + excess / 4) * (1 + excess / 4);
        args.optimism = root * root;
    }
    double sums[2];
    QW_CHECK(qw_reduce_sum(share->backend, share->ranks,
                           QW_STEP(qw_normal_gradient, &args, share->n_rows), sums, err));
    state->scale_step = -sums[0] / sums[1];
    return QW_OK;
}

const qw_own_ops qw_normal_ops = {set_up, initial_scores, gradients};
