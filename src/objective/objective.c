#include "objective/objective.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/number.h"
#include "cluster/reduce.h"
#include "objective/labels.h"
#include "objective/link.h"
#include "objective/percentile.h"
#include "objective/ranking.h"
#include "steps/loss.h"

struct qw_objective {
    const qw_share *share;
    qw_objective_kind kind;
    qw_loss_args loss;
    bool is_unbalance;
    double scale_pos_weight;
    int64_t *class_rows;  /* as qw_labels_count_classes() gives them; NULL without classes */
    double *class_shares; /* of the weight */
    float *root_labels;
    float *mape_weights;
    qw_percentile percentile; /* has a share if leaves are renewed */
    qw_ranking *ranking;
};

static const qw_step *const gradient_steps[QW_N_OBJECTIVES] = {
    [QW_OBJECTIVE_REGRESSION] = &qw_l2_gradient_step,
    [QW_OBJECTIVE_REGRESSION_L1] = &qw_l1_gradient_step,
    [QW_OBJECTIVE_HUBER] = &qw_huber_gradient_step,
    [QW_OBJECTIVE_FAIR] = &qw_fair_gradient_step,
    [QW_OBJECTIVE_POISSON] = &qw_poisson_gradient_step,
    [QW_OBJECTIVE_QUANTILE] = &qw_quantile_gradient_step,
    [QW_OBJECTIVE_MAPE] = &qw_mape_gradient_step,
    [QW_OBJECTIVE_GAMMA] = &qw_gamma_gradient_step,
    [QW_OBJECTIVE_TWEEDIE] = &qw_tweedie_gradient_step,
    [QW_OBJECTIVE_BINARY] = &qw_binary_gradient_step,
    [QW_OBJECTIVE_MULTICLASS] = &qw_softmax_gradient_step,
    [QW_OBJECTIVE_MULTICLASSOVA] = &qw_one_class_gradient_step,
    [QW_OBJECTIVE_CROSS_ENTROPY] = &qw_cross_entropy_gradient_step,
    [QW_OBJECTIVE_CROSS_ENTROPY_LAMBDA] = &qw_plain_lambda_gradient_step,
};

static double shape_of(const qw_params *params) {
    switch (params->objective) {
    case QW_OBJECTIVE_HUBER:
    case QW_OBJECTIVE_QUANTILE: return params->alpha;
    case QW_OBJECTIVE_FAIR: return params->fair_c;
    case QW_OBJECTIVE_POISSON: return qw_exp(params->poisson_max_delta_step);
    case QW_OBJECTIVE_TWEEDIE: return params->tweedie_variance_power;
    case QW_OBJECTIVE_BINARY:
    case QW_OBJECTIVE_MULTICLASSOVA: return params->sigmoid;
    case QW_OBJECTIVE_MULTICLASS: return params->num_class / (params->num_class - 1.0);
    default: return 1;
    }
}

/* ---- Setting up ----------------------------------------------------------------------------- */

static qw_asker asker_of(const qw_objective *objective) {
    return (qw_asker){"objective", qw_objective_name(objective->kind)};
}

static qw_status check(const qw_objective *objective, qw_demand demand, qw_error *err) {
    return qw_labels_check(objective->share, asker_of(objective), demand, err);
}

/* Runs a step that makes a new column from the labels and weights. */
static qw_status derive(const qw_objective *objective, const qw_step *step, float **out,
                        qw_error *err) {
    const qw_share *share = objective->share;
    QW_CHECK(QW_DEVICE_ALLOC(share->backend, out, share->n_rows, err));
    const qw_label_args args = {
        .labels = objective->loss.labels, .weights = share->weights, .out = *out};
    return qw_steps_run(share->backend, (qw_step_call){step, &args, share->n_rows, 1}, err);
}

static qw_status set_up_percentile(qw_objective *objective, float level, const float *weights,
                                   qw_error *err) {
    objective->percentile = (qw_percentile){.share = objective->share,
                                            .labels = objective->loss.labels,
                                            .weights = weights,
                                            .level = level};
    return qw_percentile_prepare(&objective->percentile, err);
}

static qw_status set_up_quantile(qw_objective *objective, double alpha, qw_error *err) {
    if (!((float)alpha > 0 && (float)alpha < 1))
        return QW_FAIL(
            err, QW_ERROR_ARGUMENT,
            "Check failed: alpha must lie between 0 and 1, also as a float32, for objective "
            "quantile, but is %s",
            qw_spell(alpha).text);
    return set_up_percentile(objective, (float)alpha, objective->share->weights, err);
}

static qw_status set_up_mape(qw_objective *objective, int32_t verbosity, qw_error *err) {
    const qw_share *share = objective->share;
    const qw_label_args args = {.labels = objective->loss.labels};
    int64_t n_small = 0;
    QW_CHECK(qw_reduce_total(share->backend, share->ranks,
                             QW_STEP(qw_count_small_labels, &args, share->n_rows), &n_small, 1,
                             err));
    if (n_small)
        qw_log(verbosity, QW_LOG_WARNING,
               "%lld labels are smaller than 1 in size; mape divides their errors by 1 instead",
               (long long)n_small);
    QW_CHECK(derive(objective, &qw_mape_weights_step, &objective->mape_weights, err));
    return set_up_percentile(objective, 0.5F, objective->mape_weights, err);
}

static qw_status set_up_log_link(const qw_objective *objective, qw_error *err) {
    QW_CHECK(check(objective, QW_LABELS_NOT_NEGATIVE, err));
    int64_t n_rows[2];
    QW_CHECK(qw_labels_count_classes(objective->share, 1, n_rows, err));
    if (n_rows[0]) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "The sum of labels is zero, but objective %s needs a label above 0",
                   asker_of(objective).name);
}

static void report_classes(const qw_objective *objective, int32_t verbosity) {
    if (objective->kind == QW_OBJECTIVE_MULTICLASS) return;
    for (int32_t j = 0; j < objective->loss.n_classes; j++) {
        const int64_t n_positive = objective->class_rows[j];
        const int64_t n_negative = objective->share->n_global_rows - n_positive;
        if (!n_positive || !n_negative)
            qw_log(verbosity, QW_LOG_WARNING, "Contains only one class: %s row is positive%s",
                   n_positive ? "every" : "no",
                   objective->kind == QW_OBJECTIVE_BINARY ? "" : " for one of the classes");
        qw_log(verbosity, QW_LOG_INFO, "Number of positive: %lld, number of negative: %lld",
               (long long)n_positive, (long long)n_negative);
    }
}

static qw_status set_up_classes(qw_objective *objective, int32_t verbosity, qw_error *err) {
    const qw_share *share = objective->share;
    const int32_t n_classes = objective->loss.n_classes;
    if (objective->kind == QW_OBJECTIVE_MULTICLASS)
        QW_CHECK(qw_labels_check_classes(share, asker_of(objective), n_classes, err));
    QW_CHECK(QW_MALLOC(&objective->class_rows, (int64_t)n_classes + 1, err));
    QW_CHECK(QW_MALLOC(&objective->class_shares, (int64_t)n_classes + 1, err));
    double *shares = objective->class_shares;
    QW_CHECK(qw_labels_count_classes(share, n_classes, objective->class_rows, err));
    QW_CHECK(qw_labels_weigh_classes(share, n_classes, false, shares, err));
    double total = 0;
    for (int64_t j = 0; j <= n_classes; j++) total += shares[j];
    for (int64_t j = 0; j <= n_classes; j++)
        shares[j] = total != 0 ? shares[j] / total : 1.0 / QW_MAX(n_classes, 2);
    report_classes(objective, verbosity);
    return QW_OK;
}

static qw_status set_up(qw_objective *objective, const qw_params *params, qw_error *err) {
    if (objective->kind == QW_OBJECTIVE_CUSTOM) return QW_OK;
    QW_CHECK(check(objective, QW_LABELS_PRESENT, err));
    if (qw_link_of(params).transform == QW_TRANSFORM_SQUARE) {
        QW_CHECK(derive(objective, &qw_root_labels_step, &objective->root_labels, err));
        objective->loss.labels = objective->root_labels;
    }
    switch (objective->kind) {
    case QW_OBJECTIVE_REGRESSION_L1:
        return set_up_percentile(objective, 0.5F, objective->share->weights, err);
    case QW_OBJECTIVE_QUANTILE: return set_up_quantile(objective, params->alpha, err);
    case QW_OBJECTIVE_MAPE: return set_up_mape(objective, params->verbosity, err);
    case QW_OBJECTIVE_POISSON:
    case QW_OBJECTIVE_GAMMA:
    case QW_OBJECTIVE_TWEEDIE: return set_up_log_link(objective, err);
    case QW_OBJECTIVE_BINARY:
    case QW_OBJECTIVE_MULTICLASS:
    case QW_OBJECTIVE_MULTICLASSOVA: return set_up_classes(objective, params->verbosity, err);
    case QW_OBJECTIVE_CROSS_ENTROPY:
        return qw_labels_check_cross_entropy(objective->share, asker_of(objective), false, err);
    case QW_OBJECTIVE_CROSS_ENTROPY_LAMBDA:
        return qw_labels_check_cross_entropy(objective->share, asker_of(objective), true, err);
    case QW_OBJECTIVE_LAMBDARANK:
    case QW_OBJECTIVE_RANK_XENDCG:
        return qw_ranking_create(objective->share, params, &objective->ranking, err);
    default: return QW_OK;
    }
}

qw_status qw_objective_create(const qw_share *share, const qw_params *params, qw_objective **out,
                              qw_error *err) {
    qw_status status = QW_OK;
    qw_objective *objective = NULL;
    *out = NULL;
    QW_CHECK(QW_CALLOC(&objective, 1, err));
    objective->share = share;
    objective->kind = params->objective;
    objective->is_unbalance = params->is_unbalance;
    objective->scale_pos_weight = params->scale_pos_weight;
    objective->loss = (qw_loss_args){.labels = share->labels,
                                     .weights = share->weights,
                                     .n_rows = share->n_rows,
                                     .n_classes = params->num_class,
                                     .shape = shape_of(params)};
    QW_TRY(set_up(objective, params, err));
    *out = objective;
    return QW_OK;
done:
    qw_objective_free(objective);
    return status;
}

void qw_objective_free(qw_objective *objective) {
    if (!objective) return;
    qw_ranking_free(objective->ranking);
    QW_DEVICE_FREE(objective->share->backend, objective->root_labels);
    QW_DEVICE_FREE(objective->share->backend, objective->mape_weights);
    qw_free(objective->class_rows);
    qw_free(objective->class_shares);
    qw_free(objective);
}

/* ---- Initial scores ------------------------------------------------------------------------- */

static double logit(double p) {
    p = QW_MAX(QW_MIN(p, 1 - QW_EPSILON), QW_EPSILON);
    return qw_log_e(p / (1 - p));
}

/* The score whose prediction is `mean`. A mean that no score predicts gets one close to it. */
static double score_for(const qw_objective *objective, double mean) {
    switch (objective->kind) {
    case QW_OBJECTIVE_POISSON:
    case QW_OBJECTIVE_GAMMA:
    case QW_OBJECTIVE_TWEEDIE: return qw_log_e(mean > 0 ? mean : QW_EPSILON);
    case QW_OBJECTIVE_MULTICLASS: return qw_log_e(QW_MAX(mean, QW_EPSILON));
    case QW_OBJECTIVE_BINARY:
    case QW_OBJECTIVE_MULTICLASSOVA:
    case QW_OBJECTIVE_CROSS_ENTROPY: return logit(mean) / objective->loss.shape;
    case QW_OBJECTIVE_CROSS_ENTROPY_LAMBDA: return qw_log_e(mean > 0 ? qw_expm1(mean) : QW_EPSILON);
    default: return mean;
    }
}

qw_status qw_objective_initial_scores(qw_objective *objective, double *out, qw_error *err) {
    for (int32_t j = 0; j < objective->loss.n_classes; j++)
        out[j] = objective->class_shares ? score_for(objective, objective->class_shares[j]) : 0;
    if (objective->class_shares || !gradient_steps[objective->kind]) return QW_OK;
    if (qw_objective_renews_leaves(objective))
        return qw_percentile_of_labels(&objective->percentile, out, err);
    qw_label_sums sums;
    QW_CHECK(qw_labels_sum(objective->share, objective->loss.labels, &sums, err));
    if (sums.weight != 0) *out = score_for(objective, sums.weighted_labels / sums.weight);
    return QW_OK;
}

/* ---- Rounds --------------------------------------------------------------------------------- */

bool qw_objective_trains_class(const qw_objective *objective, int32_t class_number) {
    if (!objective->class_rows) return true;
    if (objective->kind == QW_OBJECTIVE_MULTICLASS) {
        const double share = fabs(objective->class_shares[class_number]);
        return share > QW_EPSILON && share < 1 - QW_EPSILON;
    }
    const int64_t n_positive = objective->class_rows[class_number];
    return n_positive > 0 && n_positive < objective->share->n_global_rows;
}

bool qw_objective_has_constant_hessian(const qw_objective *objective) {
    const bool is_weight = objective->kind == QW_OBJECTIVE_REGRESSION ||
                           objective->kind == QW_OBJECTIVE_HUBER ||
                           qw_objective_renews_leaves(objective);
    return is_weight && !objective->share->weights;
}

/* One binary problem for each class. */
static qw_status logistic_gradients(const qw_objective *objective, qw_step_call call,
                                    qw_loss_args *args, qw_error *err) {
    for (int32_t j = 0; j < args->n_classes; j++) {
        const double n_positive = (double)objective->class_rows[j];
        const double n_negative = (double)objective->share->n_global_rows - n_positive;
        const bool balances = objective->is_unbalance && qw_objective_trains_class(objective, j);
        args->class_number = j;
        args->negative_factor = balances ? QW_MAX(n_positive / n_negative, 1) : 1;
        args->positive_factor = balances ? QW_MAX(n_negative / n_positive, 1) : 1;
        args->positive_factor *= objective->scale_pos_weight;
        QW_CHECK(qw_steps_run(objective->share->backend, call, err));
        args->scores += args->n_rows;
        args->out += args->n_rows;
    }
    return QW_OK;
}

qw_status qw_objective_gradients(qw_objective *objective, const double *scores, int64_t round,
                                 qw_gradient *out, qw_error *err) {
    if (objective->ranking)
        return qw_ranking_gradients(objective->ranking, scores, round, out, err);
    qw_loss_args args = objective->loss;
    args.scores = scores;
    args.out = out;
    qw_step_call call = {gradient_steps[objective->kind], &args, args.n_rows, 1};
    switch (objective->kind) {
    case QW_OBJECTIVE_CUSTOM:
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "No objective function provided: objective=custom needs the caller's "
                       "gradients");
    case QW_OBJECTIVE_BINARY:
    case QW_OBJECTIVE_MULTICLASSOVA: return logistic_gradients(objective, call, &args, err);
    case QW_OBJECTIVE_MULTICLASS: call.item_rows = args.n_classes; break;
    case QW_OBJECTIVE_CROSS_ENTROPY_LAMBDA:
        if (args.weights) call.step = &qw_weighted_lambda_gradient_step;
        break;
    default: break;
    }
    return qw_steps_run(objective->share->backend, call, err);
}

bool qw_objective_renews_leaves(const qw_objective *objective) {
    return objective->percentile.share != NULL;
}

qw_status qw_objective_renew(qw_objective *objective, const qw_renewal *renewal, double *values,
                             qw_error *err) {
    if (!qw_objective_renews_leaves(objective)) return QW_OK;
    return qw_percentile_of_leaves(&objective->percentile, renewal, values, err);
}

int32_t qw_objective_state_size(const qw_objective *objective) {
    const bool has_offsets = objective->ranking && qw_ranking_offsets(objective->ranking);
    return has_offsets ? objective->share->n_positions : 0;
}

qw_status qw_objective_get_state(qw_objective *objective, float *out, qw_error *err) {
    const int32_t size = qw_objective_state_size(objective);
    if (!size) return QW_OK;
    return QW_DOWNLOAD(objective->share->backend, out, qw_ranking_offsets(objective->ranking), size,
                       err);
}

qw_status qw_objective_set_state(qw_objective *objective, const float *state, int32_t size,
                                 qw_error *err) {
    if (!size || size != qw_objective_state_size(objective)) return QW_OK;
    return qw_ranking_set_offsets(objective->ranking, state, err);
}
