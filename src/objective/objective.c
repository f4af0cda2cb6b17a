#include "objective/objective.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/number.h"
#include "cluster/reduce.h"
#include "objective/labels.h"
#include "objective/own.h"
#include "objective/percentile.h"
#include "objective/ranking.h"
#include "steps/loss.h"

struct qw_objective {
    const qw_share *share;
    qw_link link;
    qw_loss_args loss;
    bool is_unbalance;
    double scale_pos_weight;
    int64_t *class_rows;  /* as qw_labels_count_classes() gives them; NULL without classes */
    double *class_shares; /* of the weight */
    float *root_labels;
    double *precise_root_labels;
    float *mape_weights;
    qw_percentile percentile; /* if leaves are renewed */
    qw_ranking *ranking;
    qw_own_loss own;
    qw_objective **parts; /* if the outputs are independent: an objective for each; or NULL */
};

#define STEP_MAP(formula) (&formula##_step)
#define STEP_BATCH STEP_MAP
#define STEP_NONE(formula) NULL

static const qw_step *const gradient_steps[QW_N_OBJECTIVES] = {
#define QW_OBJECTIVE(kind, name, aliases, step, formula, ...) STEP_##step(formula),
#include "math/objectives.def"
};

static const qw_own_ops *const own_ops[QW_N_OBJECTIVES] = {
    [QW_OBJECTIVE_EXPECTILE] = &qw_expectile_ops,
    [QW_OBJECTIVE_NORMAL] = &qw_normal_ops,
    [QW_OBJECTIVE_SURVIVAL_COX] = &qw_cox_ops,
    [QW_OBJECTIVE_SURVIVAL_AFT] = &qw_aft_ops,
};

static double shape_of(const qw_params *params) {
#define QW_OBJECTIVE(kind, name, aliases, step, formula, shape, ...) \
    if (params->objective == QW_OBJECTIVE_##kind) return shape;
#include "math/objectives.def"
    return 1;
}

static bool has(const qw_objective *objective, int32_t traits) {
    return qw_objective_has(objective->link.objective, traits);
}

static int64_t n_known(const qw_objective *objective) {
    return objective->share->n_global_rows - objective->share->n_unknown;
}

/* ---- Setting up ----------------------------------------------------------------------------- */

static qw_status derive_root_labels(qw_objective *objective, qw_error *err) {
    const qw_share *share = objective->share;
    qw_backend *backend = share->backend;
    QW_CHECK(QW_DEVICE_ALLOC(backend, &objective->root_labels, share->n_rows, err));
    if (share->precise_labels)
        QW_CHECK(QW_DEVICE_ALLOC(backend, &objective->precise_root_labels, share->n_rows, err));
    const qw_label_args args = {.labels = share->labels,
                                .precise_labels = share->precise_labels,
                                .out = objective->root_labels,
                                .precise_out = objective->precise_root_labels};
    objective->loss.labels = args.out;
    objective->loss.precise_labels = args.precise_out;
    return qw_steps_run(backend, QW_STEP(qw_root_labels, &args, share->n_rows), err);
}

static qw_status derive_mape_weights(qw_objective *objective, qw_error *err) {
    const qw_share *share = objective->share;
    QW_CHECK(qw_labels_check_percentages(share, "objective", err));
    QW_CHECK(QW_DEVICE_ALLOC(share->backend, &objective->mape_weights, share->n_rows, err));
    const qw_label_args args = {.labels = objective->loss.labels,
                                .weights = share->weights,
                                .out = objective->mape_weights};
    return qw_steps_run(share->backend, QW_STEP(qw_mape_weights, &args, share->n_rows), err);
}

static qw_status set_up_percentile(qw_objective *objective, const qw_params *params,
                                   qw_error *err) {
    const float level = (float)objective->loss.shape;
    if (!(level > 0 && level < 1))
        return QW_FAIL(
            err, QW_ERROR_ARGUMENT,
            "Check failed: alpha must lie between 0 and 1, also as a float32, for objective "
            "%s, but is %s",
            qw_objective_name(params->objective), qw_spell(objective->loss.shape).text);
    const bool is_relative = params->objective == QW_OBJECTIVE_MAPE;
    if (is_relative) QW_CHECK(derive_mape_weights(objective, err));
    const qw_share *share = objective->share;
    const float *weights = (share->whole ? share->whole : share)->weights;
    objective->percentile =
        (qw_percentile){.share = share,
                        .labels = objective->loss.labels,
                        .precise_labels = objective->loss.precise_labels,
                        .weights = is_relative ? objective->mape_weights : weights,
                        .level = level};
    return qw_percentile_prepare(&objective->percentile, err);
}

static void report_classes(const qw_objective *objective, int32_t verbosity) {
    for (int32_t j = 0; j < objective->loss.n_classes; j++) {
        const int64_t n_positive = objective->class_rows[j];
        const int64_t n_negative = n_known(objective) - n_positive;
        if (!n_positive || !n_negative)
            qw_log(verbosity, QW_LOG_WARNING, "Contains only one class: %s row is positive%s",
                   n_positive ? "every" : "no",
                   has(objective, QW_MULTICLASS) ? " for one of the classes" : "");
        qw_log(verbosity, QW_LOG_INFO, "Number of positive: %lld, number of negative: %lld",
               (long long)n_positive, (long long)n_negative);
    }
}

static qw_status set_up_classes(qw_objective *objective, int32_t verbosity, qw_error *err) {
    const qw_share *share = objective->share;
    const int32_t n_classes = objective->loss.n_classes;
    QW_CHECK(QW_MALLOC(&objective->class_rows, (int64_t)n_classes + 1, err));
    QW_CHECK(QW_MALLOC(&objective->class_shares, (int64_t)n_classes + 1, err));
    double *shares = objective->class_shares;
    QW_CHECK(qw_labels_count_classes(share, n_classes, objective->class_rows, err));
    QW_CHECK(qw_labels_weigh_classes(share, n_classes, false, shares, err));
    double total = 0;
    for (int64_t j = 0; j <= n_classes; j++) total += shares[j];
    for (int64_t j = 0; j <= n_classes; j++)
        shares[j] = total != 0 ? shares[j] / total : 1.0 / QW_MAX(n_classes, 2);
    if (has(objective, QW_LOGISTIC)) report_classes(objective, verbosity);
    return QW_OK;
}

static qw_status allocate(const qw_share *share, const qw_params *params, qw_objective **out,
                          qw_error *err) {
    QW_CHECK(QW_CALLOC(out, 1, err));
    qw_objective *objective = *out;
    objective->share = share;
    objective->link = qw_link_of(params);
    objective->is_unbalance = params->is_unbalance;
    objective->scale_pos_weight = params->scale_pos_weight;
    objective->loss = qw_loss_rows(share);
    objective->loss.n_classes = params->num_class;
    objective->loss.shape = shape_of(params);
    return QW_OK;
}

static qw_asker asker_of(const qw_params *params) {
    return (qw_asker){"objective", qw_objective_name(params->objective)};
}

/* Of a part, or of an objective without parts. */
static qw_status set_up_one(qw_objective *objective, const qw_params *params, qw_error *err) {
    const qw_label_rule rule = qw_objective_describe(params->objective).labels;
    QW_CHECK(qw_labels_check(objective->share, asker_of(params), rule, params, err));
    QW_CHECK(qw_weights_check(objective->share, asker_of(params), params, err));
    const qw_own_ops *ops = own_ops[params->objective];
    objective->own = (qw_own_loss){.ops = ops, .share = objective->share, .rows = objective->loss};
    if (ops) return ops->set_up ? ops->set_up(&objective->own, params, err) : QW_OK;
    if (objective->link.transform == QW_TRANSFORM_SQUARE)
        QW_CHECK(derive_root_labels(objective, err));
    if (has(objective, QW_RENEWS_LEAVES)) return set_up_percentile(objective, params, err);
    if (has(objective, QW_CLASSIFIES)) return set_up_classes(objective, params->verbosity, err);
    if (has(objective, QW_RANKING))
        return qw_ranking_create(objective->share, params, &objective->ranking, err);
    return QW_OK;
}

static qw_status set_up_parts(qw_objective *objective, const qw_params *params, qw_error *err) {
    qw_params of_part = *params;
    of_part.num_class = 1;
    QW_CHECK(qw_weights_check(objective->share, asker_of(params), params, err));
    QW_CHECK(QW_CALLOC(&objective->parts, params->num_class, err));
    for (int32_t k = 0; k < params->num_class; k++) {
        const qw_share *column = qw_share_column(objective->share, k);
        if (qw_has_levels(params))
            of_part.alpha = (qw_param_double_list){params->alpha.items + k, 1};
        QW_CHECK(allocate(column, &of_part, &objective->parts[k], err));
        const qw_status status =
            column->n_unknown == column->n_global_rows
                ? QW_FAIL(err, QW_ERROR_ARGUMENT, "Every label is NaN or a missing value")
                : set_up_one(objective->parts[k], &of_part, err);
        QW_CHECK(qw_blame_column(status, column, err));
    }
    return QW_OK;
}

qw_status qw_objective_create(const qw_share *share, const qw_params *params, qw_objective **out,
                              qw_error *err) {
    qw_status status = QW_OK;
    qw_objective *objective = NULL;
    const bool has_parts =
        qw_has_levels(params) || (qw_has_label_for_each_output(params) && share->of_columns);
    *out = NULL;
    QW_CHECK(allocate(share, params, &objective, err));
    QW_TRY(has_parts ? set_up_parts(objective, params, err) : set_up_one(objective, params, err));
    *out = objective;
    return QW_OK;
done:
    qw_objective_free(objective);
    return status;
}

static void free_one(qw_objective *objective) {
    if (!objective) return;
    qw_free((void *)objective->parts);
    qw_ranking_free(objective->ranking);
    qw_risk_sets_free(objective->own.risk_sets);
    QW_DEVICE_FREE(objective->share->backend, objective->root_labels);
    QW_DEVICE_FREE(objective->share->backend, objective->precise_root_labels);
    QW_DEVICE_FREE(objective->share->backend, objective->mape_weights);
    qw_free(objective->class_rows);
    qw_free(objective->class_shares);
    qw_free(objective);
}

void qw_objective_free(qw_objective *objective) {
    for (int32_t k = 0; objective && objective->parts && k < objective->loss.n_classes; k++)
        free_one(objective->parts[k]);
    free_one(objective);
}

/* ---- Initial scores ------------------------------------------------------------------------- */

static double logit(double p) {
    p = QW_MAX(QW_MIN(p, 1 - QW_EPSILON), QW_EPSILON);
    return qw_log_e(p / (1 - p));
}

/* The score whose prediction is `mean`. A mean that no score predicts gets one close to it. */
static double score_for(const qw_objective *objective, double mean) {
    switch (objective->link.transform) {
    case QW_TRANSFORM_EXP: return qw_log_e(mean > 0 ? mean : QW_EPSILON);
    case QW_TRANSFORM_SIGMOID: return logit(mean) / objective->link.sigmoid;
    case QW_TRANSFORM_SOFTPLUS: return qw_log_e(mean > 0 ? qw_expm1(mean) : QW_EPSILON);
    case QW_TRANSFORM_SOFTMAX: return qw_log_e(QW_MAX(mean, QW_EPSILON));
    default: return mean; /* under the square, it is that of the labels' roots */
    }
}

static qw_status initial_scores(qw_objective *objective, double *out, qw_error *err) {
    for (int32_t j = 0; j < objective->loss.n_classes; j++)
        out[j] = objective->class_shares ? score_for(objective, objective->class_shares[j]) : 0;
    const qw_own_ops *ops = objective->own.ops;
    if (ops && ops->initial_scores) return ops->initial_scores(&objective->own, out, err);
    if (objective->class_shares || !gradient_steps[objective->link.objective]) return QW_OK;
    if (qw_objective_renews_leaves(objective))
        return qw_percentile_of_labels(&objective->percentile, out, err);
    qw_label_sums sums;
    qw_share fitted = *objective->share;
    fitted.labels = objective->loss.labels;
    fitted.precise_labels = objective->loss.precise_labels;
    QW_CHECK(qw_labels_sum(&fitted, &sums, err));
    if (sums.weight != 0) *out = score_for(objective, sums.weighted_labels / sums.weight);
    return QW_OK;
}

qw_status qw_objective_initial_scores(qw_objective *objective, double *out, qw_error *err) {
    if (!objective->parts) return initial_scores(objective, out, err);
    for (int32_t k = 0; k < objective->loss.n_classes; k++)
        QW_CHECK(initial_scores(objective->parts[k], &out[k], err));
    return QW_OK;
}

/* ---- Rounds --------------------------------------------------------------------------------- */

/* The objective that has an output, whose number becomes the one that it has there. */
static const qw_objective *owner_of(const qw_objective *objective, int32_t *class_number) {
    if (!objective->parts) return objective;
    const qw_objective *part = objective->parts[*class_number];
    *class_number = 0;
    return part;
}

bool qw_objective_trains_class(const qw_objective *objective, int32_t class_number) {
    objective = owner_of(objective, &class_number);
    if (!objective->class_rows) return true;
    if (!has(objective, QW_LOGISTIC)) {
        const double share = fabs(objective->class_shares[class_number]);
        return share > QW_EPSILON && share < 1 - QW_EPSILON;
    }
    const int64_t n_positive = objective->class_rows[class_number];
    return n_positive > 0 && n_positive < n_known(objective);
}

const qw_share *qw_objective_rows(const qw_objective *objective, int32_t class_number) {
    return owner_of(objective, &class_number)->share;
}

bool qw_objective_has_constant_hessian(const qw_objective *objective) {
    return has(objective, QW_HESSIAN_IS_WEIGHT) && !objective->share->weights;
}

qw_loss_args qw_objective_loss(const qw_objective *objective, int32_t class_number) {
    objective = owner_of(objective, &class_number);
    qw_loss_args args = objective->loss;
    if (!has(objective, QW_LOGISTIC)) return args;
    const double n_positive = (double)objective->class_rows[class_number];
    const double n_negative = (double)n_known(objective) - n_positive;
    const bool balances =
        objective->is_unbalance && qw_objective_trains_class(objective, class_number);
    args.class_number = class_number;
    args.negative_factor = balances ? QW_MAX(n_positive / n_negative, 1) : 1;
    args.positive_factor = balances ? QW_MAX(n_negative / n_positive, 1) : 1;
    args.positive_factor *= objective->scale_pos_weight;
    return args;
}

/* Of each part, or of the whole. */
static qw_status own_gradients(qw_objective *objective, const double *scores, qw_gradient *out,
                               qw_error *err) {
    for (int64_t k = 0; k < (objective->parts ? objective->loss.n_classes : 1); k++) {
        qw_own_loss *own = &(objective->parts ? objective->parts[k] : objective)->own;
        own->rows.scores = scores + k * own->rows.n_rows;
        own->rows.out = out + k * own->rows.n_rows;
        QW_CHECK(own->ops->gradients(own, err));
    }
    return QW_OK;
}

qw_status qw_objective_gradients(qw_objective *objective, const double *scores, int64_t round,
                                 qw_gradient *out, qw_error *err) {
    if (objective->ranking)
        return qw_ranking_gradients(objective->ranking, scores, round, out, err);
    if (has(objective, QW_OWN_OBJECTIVE)) return own_gradients(objective, scores, out, err);
    const qw_step *step = gradient_steps[objective->link.objective];
    if (!step)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "No objective function provided: objective=custom needs the caller's "
                       "gradients");
    /* A logistic objective is one binary problem for each class. */
    const int32_t n_classes = objective->loss.n_classes;
    const int32_t n_at_once = objective->parts || has(objective, QW_LOGISTIC) ? 1 : n_classes;
    for (int32_t j = 0; j < n_classes; j += n_at_once) {
        qw_loss_args args = qw_objective_loss(objective, j);
        args.scores = scores + j * args.n_rows;
        args.out = out + j * args.n_rows;
        QW_CHECK(qw_steps_run(objective->share->backend,
                              (qw_step_call){step, &args, args.n_rows, n_at_once}, err));
    }
    return QW_OK;
}

bool qw_objective_renews_leaves(const qw_objective *objective) {
    return has(objective, QW_RENEWS_LEAVES);
}

qw_status qw_objective_renew(qw_objective *objective, const qw_renewal *renewal, double *values,
                             qw_error *err) {
    if (!qw_objective_renews_leaves(objective)) return QW_OK;
    if (objective->parts) objective = objective->parts[renewal->output];
    return qw_percentile_of_leaves(&objective->percentile, renewal, values, err);
}

double qw_objective_unit(const qw_objective *objective, int32_t output) {
    return objective->own.ops == &qw_normal_ops && output == 0 ? objective->own.normal.deviation
                                                               : 1;
}

double qw_objective_split_cost(const qw_objective *objective, int32_t output) {
    return objective->own.ops == &qw_normal_ops ? objective->own.normal.split_costs[output] : 0;
}

double qw_objective_lone_leaf(const qw_objective *objective, int32_t output) {
    return objective->own.normal.is_calibrated && output == 1 ? objective->own.normal.scale_step
                                                              : 0;
}

void qw_objective_note_fitted(qw_objective *objective, double n_fitted) {
    objective->own.normal.n_fitted = n_fitted;
}

qw_risk_sets *qw_objective_risk_sets(const qw_objective *objective) {
    return objective->own.risk_sets;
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
