#include "metric/metric.h"

#include <stdio.h>

#include "base/memory.h"
#include "cluster/reduce.h"
#include "metric/parts.h"
#include "objective/labels.h"
#include "objective/link.h"
#include "objective/queries.h"
#include "steps/metric.h"
#include "steps/query.h"
#include "steps/spread.h"

static const qw_step *const row_steps[QW_N_METRICS] = {
    [QW_METRIC_L2] = &qw_l2_metric_step,
    [QW_METRIC_RMSE] = &qw_l2_metric_step,
    [QW_METRIC_R2] = &qw_l2_metric_step,
    [QW_METRIC_L1] = &qw_l1_metric_step,
    [QW_METRIC_QUANTILE] = &qw_quantile_metric_step,
    [QW_METRIC_HUBER] = &qw_huber_metric_step,
    [QW_METRIC_FAIR] = &qw_fair_metric_step,
    [QW_METRIC_POISSON] = &qw_poisson_metric_step,
    [QW_METRIC_MAPE] = &qw_mape_metric_step,
    [QW_METRIC_GAMMA] = &qw_gamma_metric_step,
    [QW_METRIC_GAMMA_DEVIANCE] = &qw_gamma_deviance_metric_step,
    [QW_METRIC_TWEEDIE] = &qw_tweedie_metric_step,
    [QW_METRIC_BINARY_LOGLOSS] = &qw_binary_logloss_metric_step,
    [QW_METRIC_BINARY_ERROR] = &qw_binary_error_metric_step,
    [QW_METRIC_MULTI_LOGLOSS] = &qw_multi_logloss_metric_step,
    [QW_METRIC_MULTI_ERROR] = &qw_multi_error_metric_step,
    [QW_METRIC_CROSS_ENTROPY] = &qw_cross_entropy_metric_step,
    [QW_METRIC_CROSS_ENTROPY_LAMBDA] = &qw_lambda_metric_step,
    [QW_METRIC_KULLBACK_LEIBLER] = &qw_cross_entropy_metric_step,
    [QW_METRIC_EXPECTILE] = &qw_expectile_metric_step,
    [QW_METRIC_NORMAL_NLL] = &qw_normal_metric_step,
};

/* The others take any finite labels. */
static const qw_label_rule label_rules[QW_N_METRICS] = {
    [QW_METRIC_GAMMA] = QW_LABELS_POSITIVE,
    [QW_METRIC_GAMMA_DEVIANCE] = QW_LABELS_POSITIVE,
    [QW_METRIC_BINARY_LOGLOSS] = QW_LABELS_BINARY,
    [QW_METRIC_BINARY_ERROR] = QW_LABELS_BINARY,
    [QW_METRIC_AUC] = QW_LABELS_BINARY,
    [QW_METRIC_AVERAGE_PRECISION] = QW_LABELS_BINARY,
    [QW_METRIC_MULTI_LOGLOSS] = QW_LABELS_CLASSES,
    [QW_METRIC_MULTI_ERROR] = QW_LABELS_CLASSES,
    [QW_METRIC_AUC_MU] = QW_LABELS_CLASSES,
    [QW_METRIC_CROSS_ENTROPY] = QW_LABELS_PROBABILITIES,
    [QW_METRIC_CROSS_ENTROPY_LAMBDA] = QW_LABELS_WITH_EXPOSURES,
    [QW_METRIC_KULLBACK_LEIBLER] = QW_LABELS_PROBABILITIES,
    [QW_METRIC_NDCG] = QW_LABELS_GRADES,
    [QW_METRIC_MAP] = QW_LABELS_IN_QUERIES,
    [QW_METRIC_COX_NLL] = QW_LABELS_WEIGHED,
    [QW_METRIC_CONCORDANCE] = QW_LABELS_WEIGHED,
};

/* ---- Names ---------------------------------------------------------------------------------- */

static bool has_cutoffs(qw_metric_kind kind) {
    return kind == QW_METRIC_NDCG || kind == QW_METRIC_MAP;
}

static int32_t count_values(const qw_params *params, qw_metric_kind kind) {
    return has_cutoffs(kind) ? params->eval_at.count : 1;
}

int32_t qw_metrics_count(const qw_params *params) {
    int32_t count = 0;
    for (int32_t i = 0; i < params->metric.count; i++)
        count += count_values(params, params->metric.items[i]);
    return count;
}

qw_metric_label qw_metrics_label(const qw_params *params, int32_t index) {
    qw_metric_label label = {.name = ""};
    if (index < 0 || index >= qw_metrics_count(params)) return label;
    const qw_metric_kind *kind = params->metric.items;
    for (; index >= count_values(params, *kind); kind++) index -= count_values(params, *kind);
    label.higher_is_better =
        *kind == QW_METRIC_R2 ||
        (!row_steps[*kind] && *kind != QW_METRIC_COX_NLL && *kind != QW_METRIC_AFT_NLL);
    const char *name = qw_metric_name(*kind);
    if (has_cutoffs(*kind))
        (void)snprintf(label.name, sizeof label.name, "%s@%d", name, params->eval_at.items[index]);
    else if (*kind == QW_METRIC_MULTI_ERROR && params->multi_error_top_k > 1)
        (void)snprintf(label.name, sizeof label.name, "%s@%d", name, params->multi_error_top_k);
    else
        (void)snprintf(label.name, sizeof label.name, "%s", name);
    return label;
}

/* ---- Setting up ----------------------------------------------------------------------------- */

qw_metric_args qw_metric_row_args(const qw_metrics *metrics, const qw_metric *summed,
                                  const double *predictions) {
    const qw_share *share = metrics->share;
    return (qw_metric_args){.predictions = predictions,
                            .labels = share->labels,
                            .precise_labels = share->precise_labels,
                            .weights = share->weights,
                            .n_rows = share->n_rows,
                            .link = metrics->link,
                            .shape = summed->shape};
}

static qw_status sum_rows(const qw_metrics *metrics, qw_metric summed, const double *predictions,
                          double *out, qw_error *err) {
    const qw_share *share = metrics->share;
    const qw_metric_args args = qw_metric_row_args(metrics, &summed, predictions);
    const qw_step_call call = {summed.step, &args, share->n_rows, metrics->link.n_classes};
    return qw_reduce_sum(share->backend, share->ranks, call, out, err);
}

static qw_status set_up_queries(qw_metrics *metrics, const qw_params *params, qw_error *err) {
    const qw_share *share = metrics->share;
    qw_cutoff_args *args = &metrics->queries.cutoffs;
    if (metrics->queries.share) return QW_OK;
    QW_CHECK(qw_queries_init(&metrics->queries, share, params->eval_at, err));
    QW_CHECK(QW_DEVICE_ALLOC(share->backend, &args->query_weights, share->n_queries, err));
    QW_CHECK(QW_DEVICE_ALLOC(share->backend, &args->n_hits, share->n_queries, err));
    return qw_reduce_sum(share->backend, share->ranks,
                         QW_STEP(qw_survey_query, args, share->n_queries), &metrics->query_weight,
                         err);
}

static qw_status set_up(qw_metrics *metrics, const qw_params *params, qw_metric *added,
                        qw_error *err) {
    const double mean = metrics->labels.weighted_labels / metrics->labels.weight;
    if (added->kind >= QW_METRIC_COX_NLL)
        return qw_own_metric_set_up(metrics, params, added->kind, err);
    switch (added->kind) {
    case QW_METRIC_QUANTILE:
    case QW_METRIC_EXPECTILE:
    case QW_METRIC_HUBER: added->shape = params->alpha.items[0]; return QW_OK;
    case QW_METRIC_MAPE: return qw_labels_check_percentages(metrics->share, "metric", err);
    case QW_METRIC_FAIR: added->shape = params->fair_c; return QW_OK;
    case QW_METRIC_MULTI_ERROR: added->shape = params->multi_error_top_k; return QW_OK;
    case QW_METRIC_TWEEDIE:
        /* At 1 the formula divides by 0; but for a constant, its limit is the Poisson loss. */
        added->shape = params->tweedie_variance_power;
        if (added->shape == 1) added->step = &qw_poisson_metric_step;
        return QW_OK;
    case QW_METRIC_R2:
        return sum_rows(metrics, (qw_metric){.step = &qw_label_spread_step, .shape = mean}, NULL,
                        &added->of_labels, err);
    case QW_METRIC_KULLBACK_LEIBLER:
        return sum_rows(metrics, (qw_metric){.step = &qw_label_entropy_step}, NULL,
                        &added->of_labels, err);
    case QW_METRIC_AUC:
    case QW_METRIC_AVERAGE_PRECISION:
    case QW_METRIC_AUC_MU:
        return metrics->curves ? QW_OK
                               : qw_curves_create(metrics->share, params, &metrics->curves, err);
    case QW_METRIC_NDCG:
        QW_CHECK(set_up_queries(metrics, params, err));
        return qw_queries_set_gains(&metrics->queries, params->label_gain, err);
    case QW_METRIC_MAP: return set_up_queries(metrics, params, err);
    default: return QW_OK;
    }
}

/* Where labels are grades or amounts, a binary metric asks which are above 0. */
static qw_label_rule rule_of(qw_metric_kind kind, const qw_share *share,
                             qw_objective_kind objective) {
    if (objective == QW_OBJECTIVE_SURVIVAL_AFT) return QW_LABELS_TIME_BOUNDS;
    const bool has_degrees =
        share->n_global_queries || qw_objective_describe(objective).labels == QW_LABELS_AMOUNTS;
    return label_rules[kind] == QW_LABELS_BINARY && has_degrees ? QW_LABELS_FINITE
                                                                : label_rules[kind];
}

/* What holds whatever the metrics, since the caller may have its own. */
static qw_status check_rows(const qw_share *share, const qw_params *params, qw_error *err) {
    const qw_asker asker = {"evaluation under objective", qw_objective_name(params->objective)};
    const bool has_rule =
        share->labels && qw_objective_has(params->objective, QW_CLASSIFIES | QW_SURVIVAL);
    const qw_label_rule rule =
        has_rule ? qw_objective_describe(params->objective).labels : QW_LABELS_OPTIONAL;
    QW_CHECK(qw_labels_check(share, asker, rule, params, err));
    return qw_weights_check(share, asker, params, err);
}

static qw_status set_up_all(qw_metrics *metrics, const qw_params *params, qw_error *err) {
    const qw_share *share = metrics->share;
    if (qw_has_levels(params))
        QW_CHECK(QW_DUPLICATE(&metrics->levels, params->alpha.items, params->alpha.count, err));
    for (int32_t i = 0; i < metrics->count; i++) {
        const qw_metric_kind kind = params->metric.items[i];
        const qw_asker asker = {"metric", qw_metric_name(kind)};
        QW_CHECK(
            qw_labels_check(share, asker, rule_of(kind, share, params->objective), params, err));
        if (i == 0) QW_CHECK(qw_labels_sum(share, &metrics->labels, err));
        metrics->list[i] = (qw_metric){.kind = kind, .step = row_steps[kind]};
        QW_CHECK(set_up(metrics, params, &metrics->list[i], err));
    }
    return check_rows(share, params, err);
}

static qw_status allocate(const qw_share *share, const qw_params *params, qw_metrics **out,
                          qw_error *err) {
    QW_CHECK(QW_CALLOC(out, 1, err));
    (*out)->share = share;
    (*out)->link = qw_link_of(params);
    (*out)->count = params->metric.count;
    return QW_OK;
}

/* A column takes no part if none of its known labels has any weight, as may happen in a fold. */
static qw_status set_up_columns(qw_metrics *metrics, const qw_params *params, qw_error *err) {
    const qw_asker asker = {"evaluation under objective", qw_objective_name(params->objective)};
    qw_params of_column = *params;
    of_column.num_class = of_column.n_label_columns = 1;
    QW_CHECK(qw_weights_check(metrics->share, asker, params, err));
    QW_CHECK(QW_CALLOC(&metrics->columns, params->num_class, err));
    bool has_any = false;
    for (int32_t k = 0; k < params->num_class; k++) {
        const qw_share *column = qw_share_column(metrics->share, k);
        qw_label_sums sums = {.weight = 1};
        if (column->n_unknown) QW_CHECK(qw_labels_sum(column, &sums, err));
        if (sums.weight == 0) continue;
        QW_CHECK(allocate(column, &of_column, &metrics->columns[k], err));
        QW_CHECK(qw_blame_column(set_up_all(metrics->columns[k], &of_column, err), column, err));
        has_any = true;
    }
    if (has_any || metrics->count == 0) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "The metrics need labels, but every one of the Dataset's is NaN or weighs 0");
}

qw_status qw_metrics_create(const qw_share *share, const qw_params *params, qw_metrics **out,
                            qw_error *err) {
    qw_status status = QW_OK;
    qw_metrics *metrics = NULL;
    *out = NULL;
    QW_CHECK(qw_params_check_label_columns(params, share->n_label_columns, err));
    QW_CHECK(allocate(share, params, &metrics, err));
    QW_TRY(qw_has_label_for_each_output(params) && share->labels
               ? set_up_columns(metrics, params, err)
               : set_up_all(metrics, params, err));
    *out = metrics;
    return QW_OK;
done:
    qw_metrics_free(metrics);
    return status;
}

static void free_one(qw_metrics *metrics) {
    if (!metrics) return;
    qw_free((void *)metrics->columns);
    qw_queries_release(&metrics->queries);
    qw_curves_free(metrics->curves);
    qw_risk_sets_free(metrics->risk_sets);
    qw_concordance_free(metrics->concordance);
    qw_free(metrics->levels);
    qw_free(metrics);
}

void qw_metrics_free(qw_metrics *metrics) {
    for (int32_t k = 0; metrics && metrics->columns && k < metrics->link.n_classes; k++)
        free_one(metrics->columns[k]);
    free_one(metrics);
}

/* ---- Evaluating ----------------------------------------------------------------------------- */

/* What several metrics of one evaluation may have in common, each made when first needed. */
typedef struct evaluation {
    qw_metrics *metrics;
    const double *scores;
    int64_t n_rounds; /* that they are of */
    double *predictions;
    bool has_areas;
    qw_areas areas;
    bool has_order;
} evaluation;

static qw_status predict(evaluation *state, qw_metric_kind kind, const double **out,
                         qw_error *err) {
    const qw_share *share = state->metrics->share;
    qw_link link = state->metrics->link;
    if (link.objective == QW_OBJECTIVE_CUSTOM && kind == QW_METRIC_CROSS_ENTROPY_LAMBDA)
        link.transform = QW_TRANSFORM_SOFTPLUS;
    *out = state->scores;
    if (link.n_classes > 1 || link.transform == QW_TRANSFORM_NONE) return QW_OK;
    if (!state->predictions) {
        const int64_t count = state->n_rounds * share->n_rows;
        QW_CHECK(QW_DEVICE_ALLOC(share->backend, &state->predictions, count, err));
        QW_CHECK(qw_link_transform(share->backend, &link, state->scores, count, state->predictions,
                                   err));
    }
    *out = state->predictions;
    return QW_OK;
}

double qw_metric_value(const qw_metrics *metrics, const qw_metric *summed, double sum) {
    switch (summed->kind) {
    case QW_METRIC_RMSE: return sqrt(sum / metrics->labels.weight);
    case QW_METRIC_GAMMA_DEVIANCE: return 2 * sum;
    case QW_METRIC_R2:
        if (fabs(summed->of_labels) < QW_ZERO) return fabs(sum) < QW_ZERO;
        return 1 - sum / summed->of_labels;
    case QW_METRIC_CROSS_ENTROPY_LAMBDA: return sum / (double)metrics->share->n_global_rows;
    default: return (sum - summed->of_labels) / metrics->labels.weight;
    }
}

static qw_status evaluate_rows(evaluation *state, const qw_metric *summed, double *out,
                               qw_error *err) {
    const double *predictions = NULL;
    double sum = 0;
    QW_CHECK(predict(state, summed->kind, &predictions, err));
    QW_CHECK(sum_rows(state->metrics, *summed, predictions, &sum, err));
    *out = qw_metric_value(state->metrics, summed, sum);
    return QW_OK;
}

static qw_status evaluate_queries(evaluation *state, qw_metric_kind kind, double *out,
                                  qw_error *err) {
    const qw_share *share = state->metrics->share;
    qw_queries *queries = &state->metrics->queries;
    if (!state->has_order) QW_CHECK(qw_queries_order(queries, state->scores, NULL, err));
    state->has_order = true;
    const qw_cutoff_args *args = &queries->cutoffs;
    const qw_step_call call = {kind == QW_METRIC_NDCG ? &qw_sum_ndcg_step : &qw_sum_map_step, args,
                               share->n_queries, args->n_cutoffs};
    QW_CHECK(qw_reduce_sum_slots(share->backend, share->ranks, call, out, args->n_cutoffs, err));
    for (int32_t i = 0; i < args->n_cutoffs; i++) out[i] /= state->metrics->query_weight;
    return QW_OK;
}

static qw_status evaluate(evaluation *state, const qw_metric *wanted, double *out, qw_error *err) {
    const qw_curves *curves = state->metrics->curves;
    if (state->metrics->levels)
        return qw_metric_of_levels(state->metrics, wanted, state->scores, out, err);
    if (wanted->kind >= QW_METRIC_COX_NLL)
        return qw_own_metric_evaluate(state->metrics, wanted->kind, state->scores, out, err);
    if (wanted->step) return evaluate_rows(state, wanted, out, err);
    if (has_cutoffs(wanted->kind)) return evaluate_queries(state, wanted->kind, out, err);
    if (wanted->kind == QW_METRIC_AUC_MU) return qw_curves_auc_mu(curves, state->scores, out, err);
    if (!state->has_areas) QW_CHECK(qw_curves_binary(curves, state->scores, &state->areas, err));
    state->has_areas = true;
    *out = wanted->kind == QW_METRIC_AUC ? state->areas.auc : state->areas.average_precision;
    return QW_OK;
}

qw_status qw_metrics_evaluate(qw_metrics *metrics, const double *scores, double *out,
                              qw_error *err) {
    qw_status status = QW_OK;
    if (metrics->columns) return qw_metrics_pool(metrics, scores, out, err);
    evaluation state = {.metrics = metrics, .scores = scores, .n_rounds = 1};
    for (int32_t i = 0; i < metrics->count; i++) {
        QW_TRY(evaluate(&state, &metrics->list[i], out, err));
        out += has_cutoffs(metrics->list[i].kind) ? metrics->queries.cutoffs.n_cutoffs : 1;
    }
done:
    QW_DEVICE_FREE(metrics->share->backend, state.predictions);
    return status;
}

/* ---- Several rounds at once ----------------------------------------------------------------- */

/* A round has two exact sums for its curves, if any metric needs those, and then one a metric. */
static int32_t first_slot(const qw_metrics *metrics) {
    return metrics->curves ? 2 : 0;
}

int32_t qw_metrics_series_counters(const qw_metrics *metrics) {
    if (metrics->columns) return 0;
    for (int32_t i = 0; i < metrics->count; i++)
        if (has_cutoffs(metrics->list[i].kind) || metrics->list[i].kind == QW_METRIC_AUC_MU ||
            metrics->list[i].kind >= QW_METRIC_EXPECTILE)
            return 0;
    return (first_slot(metrics) + metrics->count) * QW_EXACT_LIMBS;
}

static int32_t number_of(const qw_step *step) {
#define QW_STEP_OF_METRIC(with, kind, name) &name##_step,
    static const qw_step *const steps[] = {QW_ROW_METRICS(QW_STEP_OF_METRIC, )};
    int32_t number = 0;
    while (steps[number] != step) number++;
    return number;
}

qw_status qw_metrics_queue_series(qw_metrics *metrics, const double *scores, int32_t n_rounds,
                                  int64_t *counters, qw_error *err) {
    qw_status status = QW_OK;
    const qw_share *share = metrics->share;
    const qw_series series = {scores, n_rounds, counters, first_slot(metrics) + metrics->count};
    evaluation state = {.metrics = metrics, .scores = scores, .n_rounds = n_rounds};
    if (metrics->curves) QW_CHECK(qw_curves_queue_series(metrics->curves, &series, err));
    for (int32_t i = 0; i < metrics->count; i++) {
        const qw_metric *summed = &metrics->list[i];
        const double *predictions = NULL;
        if (!summed->step) continue;
        QW_TRY(predict(&state, summed->kind, &predictions, err));
        const qw_series_args args = {qw_metric_row_args(metrics, summed, predictions),
                                     number_of(summed->step), first_slot(metrics) + i,
                                     series.n_slots};
        QW_TRY(qw_steps_add(share->backend, QW_STEP(qw_sum_series, &args, n_rounds * share->n_rows),
                            counters, qw_series_counters(&series), err));
    }
done:
    QW_DEVICE_FREE(share->backend, state.predictions);
    return status;
}

void qw_metrics_read_series(const qw_metrics *metrics, const int64_t *counters, int64_t round,
                            double *out) {
    const qw_exact *sums =
        (const qw_exact *)(counters + round * qw_metrics_series_counters(metrics));
    const qw_areas areas =
        metrics->curves ? qw_curves_read_series(metrics->curves, sums) : (qw_areas){0};
    for (int32_t i = 0; i < metrics->count; i++) {
        const qw_metric *wanted = &metrics->list[i];
        if (wanted->step)
            out[i] =
                qw_metric_value(metrics, wanted, qw_exact_value(&sums[first_slot(metrics) + i]));
        else
            out[i] = wanted->kind == QW_METRIC_AUC ? areas.auc : areas.average_precision;
    }
}
