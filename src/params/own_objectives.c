/* The rules of the objectives and metrics that LightGBM lacks, and of lists of levels. */
#include "base/number.h"
#include "math/objectives.h"
#include "params/table.h"

#define REFUSE(...) QW_FAIL(err, QW_ERROR_ARGUMENT, __VA_ARGS__)

/* Where a hessian is small beside its gradient, Newton's step is far too long: for the earliest
 * events in Cox's model, and in a tail in which the loss of a failure time is nearly straight. */
#define COX_MOST_STEP 2.0
#define AFT_MOST_STEP 10.0 /* times the scale */

qw_status qw_params_derive_own(qw_params *params, qw_error *err) {
    if (params->alpha.count == 0) return REFUSE("alpha needs at least one value");
    if (QW_GIVEN(params, max_delta_step)) return QW_OK;
    if (params->objective == QW_OBJECTIVE_SURVIVAL_COX) params->max_delta_step = COX_MOST_STEP;
    if (params->objective == QW_OBJECTIVE_SURVIVAL_AFT &&
        params->aft_loss_distribution != QW_AFT_NORMAL)
        params->max_delta_step = AFT_MOST_STEP * params->aft_loss_distribution_scale;
    return QW_OK;
}

bool qw_is_calibrated(const qw_params *params) {
    return params->objective == QW_OBJECTIVE_NORMAL && params->normal_calibration;
}

bool qw_has_levels(const qw_params *params) {
    return params->alpha.count > 1 && qw_objective_has(params->objective, QW_TAKES_LEVELS);
}

static qw_status check_levels(const qw_params *params, qw_error *err) {
    const char *objective = qw_objective_name(params->objective);
    const qw_param_double_list *levels = &params->alpha;
    if (!qw_objective_has(params->objective, QW_TAKES_LEVELS)) {
        if (levels->count == 1) return QW_OK;
        return REFUSE("alpha is a list only for objective=quantile or expectile, but objective=%s",
                      objective);
    }
    for (int32_t i = 0; i < levels->count; i++) {
        if (levels->items[i] >= 1)
            return REFUSE("Check failed: alpha must be < 1 for objective=%s, but is %s", objective,
                          qw_spell(levels->items[i]).text);
        if (i > 0 && levels->items[i] <= levels->items[i - 1])
            return REFUSE("The levels of alpha must ascend, as the predictions' columns do, but %s "
                          "follows %s",
                          qw_spell(levels->items[i]).text, qw_spell(levels->items[i - 1]).text);
    }
    return QW_OK;
}

static bool is_one_of(qw_metric_kind metric, const qw_metric_kind *list) {
    while (*list != QW_N_METRICS && *list != metric) list++;
    return *list == metric;
}

/* The only metrics that mean something with the objective, or NULL. */
static const qw_metric_kind *metrics_of(const qw_params *params) {
    static const qw_metric_kind levels[] = {QW_METRIC_QUANTILE, QW_METRIC_EXPECTILE, QW_N_METRICS};
    static const qw_metric_kind normal[] = {QW_METRIC_NORMAL_NLL, QW_METRIC_L2,    QW_METRIC_RMSE,
                                            QW_METRIC_L1,         QW_METRIC_HUBER, QW_METRIC_FAIR,
                                            QW_METRIC_MAPE,       QW_METRIC_R2,    QW_N_METRICS};
    static const qw_metric_kind cox[] = {QW_METRIC_COX_NLL, QW_METRIC_CONCORDANCE, QW_N_METRICS};
    static const qw_metric_kind aft[] = {QW_METRIC_AFT_NLL, QW_METRIC_INTERVAL_ACCURACY,
                                         QW_METRIC_CONCORDANCE, QW_N_METRICS};
    if (params->objective == QW_OBJECTIVE_NORMAL) return normal;
    if (params->objective == QW_OBJECTIVE_SURVIVAL_COX) return cox;
    if (params->objective == QW_OBJECTIVE_SURVIVAL_AFT) return aft;
    return qw_has_levels(params) ? levels : NULL;
}

static qw_status refuse_metric(const qw_params *params, qw_metric_kind metric,
                               const qw_metric_kind *allowed, qw_error *err) {
    qw_text names = {0};
    for (; *allowed != QW_N_METRICS; allowed++)
        qw_text_format(&names, "%s%s", names.size_bytes ? ", " : "", qw_metric_name(*allowed));
    const qw_status status = REFUSE("objective=%s%s cannot report metric=%s. Its metrics are %s",
                                    qw_objective_name(params->objective),
                                    qw_has_levels(params) ? " with several levels" : "",
                                    qw_metric_name(metric), names.failed ? "others" : names.data);
    qw_text_free(&names);
    return status;
}

static qw_status check_metric(const qw_params *params, qw_metric_kind metric, qw_error *err) {
    const qw_metric_kind *allowed = metrics_of(params);
    if (allowed)
        return is_one_of(metric, allowed) ? QW_OK : refuse_metric(params, metric, allowed, err);
    if (metric == QW_METRIC_EXPECTILE && params->alpha.items[0] >= 1)
        return REFUSE("Check failed: alpha must be < 1 for metric=expectile, but is %s",
                      qw_spell(params->alpha.items[0]).text);
    const bool is_of_risks = metric == QW_METRIC_COX_NLL || metric == QW_METRIC_CONCORDANCE;
    if (metric <= QW_METRIC_EXPECTILE ||
        (is_of_risks && params->objective == QW_OBJECTIVE_CUSTOM && params->num_class == 1))
        return QW_OK;
    return REFUSE("metric=%s needs objective=%s, but objective=%s", qw_metric_name(metric),
                  metric == QW_METRIC_NORMAL_NLL    ? "normal"
                  : metric == QW_METRIC_CONCORDANCE ? "survival_cox or survival_aft"
                  : is_of_risks                     ? "survival_cox"
                                                    : "survival_aft",
                  qw_objective_name(params->objective));
}

static qw_status check_normal(const qw_params *params, qw_error *err) {
    if (params->boosting == QW_BOOSTING_RF)
        return REFUSE(
            "Cannot use boosting=rf with objective=normal: a forest's trees do not see "
            "each other, so the standard deviation would be that around the labels' mean");
    if (params->boosting == QW_BOOSTING_DART)
        return REFUSE("Cannot use boosting=dart with objective=normal: the standard deviation "
                      "would be fitted to the errors of a model with trees dropped");
    if (params->multi_strategy == QW_STRATEGY_SHARED_TREES)
        return REFUSE("Cannot use multi_strategy=multi_output_tree with objective=normal: the mean "
                      "and the standard deviation each need their own test of a split");
    if (qw_has_monotone_column(params))
        return REFUSE("Cannot use monotone_constraints with objective=normal: they would bind the "
                      "standard deviation as well as the mean");
    return QW_OK;
}

qw_status qw_params_check_own(const qw_params *params, qw_error *err) {
    QW_CHECK(check_levels(params, err));
    for (int32_t i = 0; i < params->metric.count; i++)
        QW_CHECK(check_metric(params, params->metric.items[i], err));
    return params->objective == QW_OBJECTIVE_NORMAL ? check_normal(params, err) : QW_OK;
}
