/* How many outputs a run has, and which labels and metrics go with them. */
#include "math/objectives.h"
#include "params/table.h"

#define REFUSE(...) QW_FAIL(err, QW_ERROR_ARGUMENT, __VA_ARGS__)

static qw_status count_outputs(const qw_params *params, int32_t *out, qw_error *err) {
    const qw_objective_kind objective = params->objective;
    *out = params->n_label_columns;
    if (objective == QW_OBJECTIVE_CUSTOM && params->num_class > 1) *out = params->num_class;
    if (objective == QW_OBJECTIVE_SURVIVAL_AFT) {
        *out = 1;
        if (params->n_label_columns == 2) return QW_OK;
        return REFUSE("objective=survival_aft takes two columns of labels, the lower and the upper "
                      "bound of each time, but the Dataset has %d",
                      params->n_label_columns);
    }
    if (qw_has_levels(params)) {
        *out = params->alpha.count;
        if (params->n_label_columns == 1) return QW_OK;
        return REFUSE("A list for alpha takes one column of labels, but the Dataset has %d",
                      params->n_label_columns);
    }
    if (objective == QW_OBJECTIVE_CUSTOM || qw_objective_has(objective, QW_MULTI_TARGET))
        return QW_OK;
    if (params->n_label_columns > 1)
        return REFUSE("objective=%s takes one column of labels, but the Dataset has %d%s",
                      qw_objective_name(objective), params->n_label_columns,
                      qw_objective_has(objective, QW_MULTICLASS)
                          ? ". Give each row's class, or for multi-label use objective=binary"
                      : objective == QW_OBJECTIVE_SURVIVAL_COX
                          ? ". Give each row's time, negated if it is censored"
                          : "");
    if (objective == QW_OBJECTIVE_NORMAL) *out = 2;
    if (qw_objective_has(objective, QW_MULTICLASS)) *out = params->num_class;
    return QW_OK;
}

bool qw_has_label_for_each_output(const qw_params *params) {
    return params->num_class > 1 && params->num_class == params->n_label_columns &&
           (params->objective == QW_OBJECTIVE_CUSTOM ||
            qw_objective_has(params->objective, QW_MULTI_TARGET));
}

/* Whether a metric can be taken column by column. */
static bool takes_columns(qw_metric_kind metric) {
    return metric != QW_METRIC_MULTI_LOGLOSS && metric != QW_METRIC_MULTI_ERROR &&
           metric != QW_METRIC_AUC_MU && metric != QW_METRIC_CROSS_ENTROPY_LAMBDA &&
           metric != QW_METRIC_NDCG && metric != QW_METRIC_MAP;
}

static qw_status check_columns(const qw_params *params, qw_error *err) {
    const int32_t n_columns = params->n_label_columns;
    if (params->objective == QW_OBJECTIVE_CUSTOM && params->num_class != n_columns)
        return REFUSE("With objective=custom, labels of %d columns give as many outputs, but "
                      "num_class=%d",
                      n_columns, params->num_class);
    if (!qw_has_label_for_each_output(params)) return QW_OK;
    for (int32_t i = 0; i < params->metric.count; i++)
        if (!takes_columns(params->metric.items[i]))
            return REFUSE("metric=%s takes one column of labels, but the Dataset has %d",
                          qw_metric_name(params->metric.items[i]), n_columns);
    if (params->pos_bagging_fraction < 1 || params->neg_bagging_fraction < 1)
        return REFUSE("pos_bagging_fraction and neg_bagging_fraction take one column of labels, "
                      "but the Dataset has %d",
                      n_columns);
    return QW_OK;
}

/* The other methods bound one output's leaves while its tree grows. */
static qw_status check_shared_trees(const qw_params *params, qw_error *err) {
    if (!qw_shares_trees(params) || params->monotone_constraints.count == 0 ||
        params->monotone_constraints_method == QW_MONOTONE_BASIC)
        return QW_OK;
    return REFUSE("multi_strategy=multi_output_tree needs monotone_constraints_method=basic");
}

qw_status qw_params_fit_labels(qw_params *params, int32_t n_label_columns, qw_error *err) {
    int32_t n_outputs = 0;
    params->n_label_columns = n_label_columns;
    QW_CHECK(count_outputs(params, &n_outputs, err));
    if (params->num_class != 1 && params->num_class != n_outputs)
        return REFUSE("Number of classes must be %d for objective=%s%s, but num_class=%d",
                      n_outputs, qw_objective_name(params->objective),
                      n_label_columns > 1 ? " with these labels" : "", params->num_class);
    params->num_class = n_outputs;
    QW_CHECK(check_shared_trees(params, err));
    return n_label_columns > 1 ? check_columns(params, err) : QW_OK;
}

qw_status qw_params_check_label_columns(const qw_params *params, int32_t n_columns, qw_error *err) {
    const int32_t wanted = params->n_label_columns;
    if (n_columns == 0 || wanted == 0 || n_columns == wanted) return QW_OK;
    return REFUSE("The Dataset's labels have %d column%s, but training began with labels of %d",
                  n_columns, n_columns == 1 ? "" : "s", wanted);
}
