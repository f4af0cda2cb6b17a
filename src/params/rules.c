/* How parameters bear on each other: what follows from them, what deserves a warning, and what
 * cannot be trained. */
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/number.h"
#include "math/objectives.h"
#include "math/random.h"
#include "params/table.h"

#define REFUSE(...) QW_FAIL(err, QW_ERROR_ARGUMENT, __VA_ARGS__)

enum { N_DEFAULT_GRADES = 31, MIN_GRADIENT_BITS = 8 };

bool qw_objective_metric(qw_objective_kind objective, qw_metric_kind *out) {
    *out = qw_objective_describe(objective).metric;
    return *out != QW_N_METRICS;
}

qw_link qw_link_of(const qw_params *params) {
    const qw_objective_kind objective = params->objective;
    const qw_transform transform = qw_objective_transform(objective, params->reg_sqrt);
    return (qw_link){.objective = objective,
                     .transform =
                         qw_has_levels(params) ? qw_transform_sorted(transform) : transform,
                     .n_classes = params->num_class,
                     .sigmoid = qw_objective_has(objective, QW_LOGISTIC) ? params->sigmoid : 1};
}

/* ---- What follows --------------------------------------------------------------------------- */

/* Not `data_random_seed`: runs with any seeds share a Dataset, whose rows may be gone by then. */
static void derive_seeds(qw_params *params) {
    static const qw_param_id order[] = {
        QW_PARAM_bagging_seed,   QW_PARAM_drop_seed,  QW_PARAM_feature_fraction_seed,
        QW_PARAM_objective_seed, QW_PARAM_extra_seed,
    };
    qw_lcg lcg = {(uint32_t)params->seed};
    qw_lcg_skip(&lcg, 1); /* the draw that LightGBM gives to that */
    for (size_t i = 0; i < QW_COUNT_OF(order); i++) {
        const int32_t seed = qw_lcg_15_bits(&lcg) % 32767;
        if (params->given[order[i]]) continue;
        memcpy((char *)params + qw_param_table[order[i]].offset, &seed, sizeof seed);
    }
}

static int compare_ints(const void *a, const void *b) {
    const int32_t left = *(const int32_t *)a;
    const int32_t right = *(const int32_t *)b;
    return (left > right) - (left < right);
}

static qw_status derive_lists(qw_params *params, qw_error *err) {
    if (!QW_GIVEN(params, metric)) {
        params->metric.count = qw_objective_metric(params->objective, params->metric.items);
    }
    if (params->eval_at.count == 0) {
        qw_value_free(params, QW_PARAM_eval_at);
        params->eval_at.items = NULL;
        QW_CHECK(qw_value_parse(params, QW_PARAM_eval_at, "1,2,3,4,5", err));
    }
    qsort(params->eval_at.items, (size_t)params->eval_at.count, sizeof(int32_t), compare_ints);
    if (params->label_gain.count == 0) {
        QW_CHECK(QW_RESIZE(&params->label_gain.items, N_DEFAULT_GRADES, err));
        params->label_gain.count = N_DEFAULT_GRADES;
        for (int32_t i = 0; i < N_DEFAULT_GRADES; i++) params->label_gain.items[i] = (1 << i) - 1;
    }
    return QW_OK;
}

static bool given_as(const qw_params *params, qw_param_id id, const char *word) {
    return params->given[id] && qw_span_is(qw_span_trim(qw_span_of(params->given[id])), word);
}

qw_status qw_params_derive(qw_params *params, qw_error *err) {
    if (*params->parser_config_file) {
        return REFUSE("parser_config_file is not supported, since it names a parser compiled into "
                      "LightGBM. Convert the data to CSV, TSV or LibSVM");
    }
    if (params->gradient_bits > 0 && params->gradient_bits < MIN_GRADIENT_BITS) {
        return REFUSE("Check failed: gradient_bits must be 0 or at least %d, but is %d",
                      MIN_GRADIENT_BITS, params->gradient_bits);
    }
    if (QW_GIVEN(params, convert_model_language) &&
        !given_as(params, QW_PARAM_convert_model_language, "cpp") &&
        !given_as(params, QW_PARAM_convert_model_language, "c")) {
        return REFUSE("convert_model_language must be cpp or c, but is %s",
                      params->convert_model_language);
    }
    if (QW_GIVEN(params, seed)) derive_seeds(params);
    if (given_as(params, QW_PARAM_boosting, "goss")) {
        params->data_sample_strategy = QW_SAMPLING_GOSS;
    }
    if (params->data_sample_strategy == QW_SAMPLING_GOSS) params->bagging_by_query = false;
    if (params->reg_sqrt && qw_objective_has(params->objective, QW_OWN_OBJECTIVE))
        return REFUSE("Cannot use reg_sqrt with objective=%s: transform the labels yourself",
                      qw_objective_name(params->objective));
    if (!qw_objective_has(params->objective, QW_TAKES_SQRT)) params->reg_sqrt = false;
    if (params->max_depth > 0 && params->max_depth < 5 && !QW_GIVEN(params, num_leaves)) {
        params->num_leaves = 1 << params->max_depth;
    }
    if (params->path_smooth > QW_EPSILON && params->min_data_in_leaf < 2) {
        params->min_data_in_leaf = 2;
    }
    if (params->min_data_in_leaf == 0 && params->min_sum_hessian_in_leaf <= QW_EPSILON) {
        params->min_data_in_leaf = 1;
    }
    QW_CHECK(qw_params_derive_own(params, err));
    return derive_lists(params, err);
}

/* ---- Warnings ------------------------------------------------------------------------------- */

#define WARN(...) qw_log(params->verbosity, QW_LOG_WARNING, __VA_ARGS__)

/* Whether a switch was asked for, whatever the rules then made of it. */
static bool asked_for(const qw_params *params, qw_param_id id) {
    int32_t choice;
    return params->given[id] &&
           qw_choice_find(qw_param_table[id].type, qw_span_trim(qw_span_of(params->given[id])),
                          &choice) &&
           choice == QW_TOGGLE_ON;
}

static void advise_metrics(const qw_params *params) {
    qw_span rest = qw_span_of(params->given[QW_PARAM_metric]);
    qw_span name;
    while (qw_span_next_item(&rest, &name)) {
        int32_t metric;
        qw_objective_kind objective;
        if (!qw_span_skip(&name, "[")) qw_span_skip(&name, "(");
        if (name.at < name.end && strchr("])", name.end[-1])) name.end--;
        if (qw_choice_find(qw_param_table[QW_PARAM_metric].type, name, &metric)) continue;
        if (qw_objective_find(name.at, qw_span_size(name), &objective)) continue;
        WARN("Unknown metric: %.*s", QW_SPAN(name));
    }
}

void qw_params_advise(const qw_params *params, const bool *fresh) {
    int64_t min_data;
    if (fresh[QW_PARAM_metric] && QW_GIVEN(params, metric)) advise_metrics(params);
    if (fresh[QW_PARAM_max_depth] && params->max_depth >= 5 && !QW_GIVEN(params, num_leaves)) {
        WARN("max_depth=%d allows more leaves than the default num_leaves=%d, which still holds. "
             "Give num_leaves too",
             params->max_depth, params->num_leaves);
    }
    if (fresh[QW_PARAM_min_data_in_leaf] && QW_GIVEN(params, min_data_in_leaf) &&
        qw_span_int64(qw_span_of(params->given[QW_PARAM_min_data_in_leaf]), &min_data) &&
        min_data != params->min_data_in_leaf) {
        WARN("min_data_in_leaf is raised to %d, the least that %s", params->min_data_in_leaf,
             params->min_data_in_leaf == 2 ? "path_smooth allows"
                                           : "min_sum_hessian_in_leaf=0 allows");
    }
    if (fresh[QW_PARAM_reg_sqrt] && !params->reg_sqrt && asked_for(params, QW_PARAM_reg_sqrt)) {
        WARN("reg_sqrt is turned off, since objective=%s cannot use it",
             qw_objective_name(params->objective));
    }
    if (fresh[QW_PARAM_bagging_by_query] && !params->bagging_by_query &&
        asked_for(params, QW_PARAM_bagging_by_query)) {
        WARN("bagging_by_query is turned off, since data_sample_strategy=goss cannot use it");
    }
}

/* ---- Conflicts ------------------------------------------------------------------------------ */

static bool is_multiclass_metric(qw_metric_kind metric) {
    return metric == QW_METRIC_MULTI_LOGLOSS || metric == QW_METRIC_MULTI_ERROR ||
           metric == QW_METRIC_AUC_MU;
}

static qw_status check_classes(const qw_params *params, qw_error *err) {
    const char *objective = qw_objective_name(params->objective);
    const int32_t n_classes = params->num_class;
    const bool is_fitted = params->n_label_columns > 0;
    const bool multiclass =
        qw_objective_has(params->objective, QW_MULTICLASS) ||
        (params->objective == QW_OBJECTIVE_CUSTOM && n_classes > 1 && params->n_label_columns < 2);
    if (multiclass && n_classes == 1) {
        return REFUSE("Number of classes should be specified: objective=%s needs num_class above 1",
                      objective);
    }
    if (!multiclass && n_classes > 1 && !is_fitted) {
        return REFUSE("Number of classes must be 1 for objective=%s, but num_class=%d", objective,
                      n_classes);
    }
    for (int32_t i = 0; i < params->metric.count; i++) {
        if (is_multiclass_metric(params->metric.items[i]) == multiclass) continue;
        return REFUSE("Multiclass objective and metrics don't match: objective=%s with "
                      "num_class=%d cannot report metric=%s",
                      objective, n_classes, qw_metric_name(params->metric.items[i]));
    }
    const qw_param_double_list *costs = &params->auc_mu_weights;
    if (costs->count > 0 && costs->count != (int64_t)n_classes * n_classes) {
        return REFUSE("auc_mu_weights has %d values, but num_class=%d needs %d x %d", costs->count,
                      n_classes, n_classes, n_classes);
    }
    for (int32_t i = 0; i < costs->count; i++) {
        if (i / n_classes == i % n_classes || fabs(costs->items[i]) >= QW_ZERO) continue;
        return REFUSE("auc_mu_weights must not be 0 off the diagonal, as its value %d is", i);
    }
    return QW_OK;
}

static qw_status check_sampling(const qw_params *params, qw_error *err) {
    const bool goss = params->data_sample_strategy == QW_SAMPLING_GOSS;
    const bool bagging = params->bagging_freq > 0 && params->bagging_fraction < 1;
    if (goss && bagging) {
        return REFUSE("Cannot use bagging in GOSS: data_sample_strategy=goss conflicts with "
                      "bagging_fraction below 1");
    }
    if (goss && (params->top_rate <= 0 || params->other_rate <= 0 ||
                 params->top_rate + params->other_rate > 1)) {
        return REFUSE("Check failed: GOSS needs top_rate and other_rate above 0 and at most 1 "
                      "together, but they are %s and %s",
                      qw_spell(params->top_rate).text, qw_spell(params->other_rate).text);
    }
    if (params->boosting != QW_BOOSTING_RF) return QW_OK;
    const bool by_label = params->bagging_freq > 0 && params->objective == QW_OBJECTIVE_BINARY &&
                          (params->pos_bagging_fraction < 1 || params->neg_bagging_fraction < 1);
    if (!goss && !bagging && !by_label && params->feature_fraction >= 1) {
        return REFUSE("Check failed: boosting=rf needs trees that differ: give bagging_freq and "
                      "a bagging_fraction below 1, or a feature_fraction below 1");
    }
    if (params->objective == QW_OBJECTIVE_CUSTOM) {
        return REFUSE("boosting=rf does not support a custom objective");
    }
    return QW_OK;
}

static qw_status check_pairs(const qw_params *params, qw_error *err) {
    const qw_objective_kind objective = params->objective;
    if (params->linear_tree && params->zero_as_missing) {
        return REFUSE("zero_as_missing must be false when linear_tree is true");
    }
    if (params->linear_tree && objective == QW_OBJECTIVE_REGRESSION_L1) {
        return REFUSE("Cannot use linear_tree with objective=regression_l1");
    }
    if (params->monotone_constraints.count > 0 && qw_objective_has(objective, QW_RENEWS_LEAVES)) {
        return REFUSE("Cannot use monotone_constraints with objective=%s, which sets leaf values "
                      "anew after a tree is grown",
                      qw_objective_name(objective));
    }
    if (params->is_unbalance && params->scale_pos_weight != 1) {
        return REFUSE("Cannot set is_unbalance and scale_pos_weight at the same time");
    }
    if (params->force_col_wise && params->force_row_wise) {
        return REFUSE("Cannot set force_col_wise and force_row_wise at the same time");
    }
    return QW_OK;
}

static qw_status check_lengths(const qw_params *params, int32_t n_columns, qw_error *err) {
#define LIST(name) \
    { #name, params->name.count }
    const struct {
        const char *name;
        int32_t count;
    } lists[] = {LIST(monotone_constraints), LIST(feature_contri), LIST(max_bin_by_feature),
                 LIST(cegb_penalty_feature_lazy), LIST(cegb_penalty_feature_coupled)};
#undef LIST
    for (size_t i = 0; i < QW_COUNT_OF(lists); i++) {
        if (lists[i].count == 0 || lists[i].count == n_columns) continue;
        return REFUSE("Check failed: %s has %d values, but the data has %d columns", lists[i].name,
                      lists[i].count, n_columns);
    }
    const qw_param_int_sets *sets = &params->interaction_constraints;
    for (int32_t i = 0; sets->count > 0 && i < sets->starts[sets->count]; i++) {
        if (sets->items[i] < n_columns) continue;
        return REFUSE("interaction_constraints names column %d, but the data has %d columns",
                      sets->items[i], n_columns);
    }
    return QW_OK;
}

qw_status qw_params_check_training(const qw_params *params, int32_t n_columns, qw_error *err) {
    qw_category_encoders encoders;
    QW_CHECK(qw_params_encoders(params, &encoders, err));
    QW_CHECK(qw_params_check_own(params, err));
    QW_CHECK(check_classes(params, err));
    QW_CHECK(check_sampling(params, err));
    QW_CHECK(check_pairs(params, err));
    return check_lengths(params, n_columns, err);
}
