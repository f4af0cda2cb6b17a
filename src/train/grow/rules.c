/* Turns parameters, which speak of input columns, into rules for the features in use. */
#include "base/memory.h"
#include "binning/encoding.h"
#include "train/grow/state.h"

static double item_or(qw_param_double_list list, int32_t column, double otherwise) {
    return column < list.count ? list.items[column] : otherwise;
}

static qw_status check_directions(const qw_grower *grower, const qw_params *params, qw_error *err) {
    for (int32_t column = 0; column < params->monotone_constraints.count; column++) {
        qw_feature_info info;
        QW_CHECK(qw_dataset_feature(grower->share->dataset, column, &info, err));
        if (info.is_categorical && params->monotone_constraints.items[column] != 0)
            return QW_FAIL(err, QW_ERROR_ARGUMENT,
                           "The output cannot be monotone with respect to categorical features: "
                           "monotone_constraints and categorical_feature both name column %d (%s)",
                           column, info.name);
    }
    return QW_OK;
}

/* A column's cost is paid once, but each of its encoded features would ask for it. */
static qw_status check_costs(const qw_grower *grower, const qw_params *params, qw_error *err) {
    for (int32_t column = 0; column < grower->share->n_input_columns; column++)
        if (qw_column_is_encoded(grower->share->binning, column) &&
            (item_or(params->cegb_penalty_feature_lazy, column, 0) != 0 ||
             item_or(params->cegb_penalty_feature_coupled, column, 0) != 0))
            return QW_FAIL(err, QW_ERROR_ARGUMENT,
                           "cegb_penalty_feature_lazy and cegb_penalty_feature_coupled must be 0 "
                           "for column %d, which category_encoders encodes",
                           column);
    return QW_OK;
}

static void fill_feature_rules(const qw_grower *grower, qw_growth_rules *rules) {
    const qw_params *params = rules->params;
    for (int32_t i = 0, draw = 0; i < grower->n_features; i++) {
        const qw_feature *feature = &grower->share->features[i];
        const int32_t column = feature->input_column;
        const qw_param_int_list directions = params->monotone_constraints;
        rules->features[i] = (qw_feature_rules){
            .contribution = item_or(params->feature_contri, column, 1),
            .coupled_cost = grower->is_used[i] ? 0 : qw_coupled_cost(grower, params, i),
            .lazy_cost =
                params->cegb_tradeoff * item_or(params->cegb_penalty_feature_lazy, column, 0),
            .direction = column < directions.count ? directions.items[column] : 0,
            .draw = draw,
        };
        draw += !qw_feature_is_too_rare(grower->share->binning, i, params->min_data_in_leaf);
        rules->has_lazy_costs |= rules->features[i].lazy_cost != 0;
        rules->has_coupled_costs |= qw_coupled_cost(grower, params, i) != 0;
        rules->split.n_set_words = QW_MAX(rules->split.n_set_words, qw_set_words(feature));
    }
}

static qw_status place_planes(const qw_grower *grower, qw_growth_rules *rules, qw_error *err) {
    const int64_t plane_cells = QW_MAX(grower->share->bins.n_cells, 1);
    const int64_t n_planes = 1 + (rules->params->exact_leaf_counts == QW_TOGGLE_ON);
    if (n_planes * plane_cells + grower->n_features > INT32_MAX)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "The features have too many bins in all (%lld) for one histogram",
                       (long long)plane_cells);
    if (n_planes == 2) rules->split.count_plane = (int32_t)plane_cells;
    if (rules->has_lazy_costs) rules->split.unpaid_plane = (int32_t)(n_planes * plane_cells);
    return QW_OK;
}

static qw_split_rules split_rules_of(const qw_params *params) {
    const bool checks_counts =
        params->exact_leaf_counts == QW_TOGGLE_AUTO && params->min_data_in_leaf > 1;
    return (qw_split_rules){
        .penalty = {params->lambda_l1, params->lambda_l2, params->max_delta_step,
                    params->path_smooth},
        .min_gain = params->min_gain_to_split,
        .row_cost = params->cegb_tradeoff * params->cegb_penalty_split,
        .cat_l2 = params->cat_l2,
        .cat_smooth = params->cat_smooth,
        .min_count = params->min_data_in_leaf,
        .min_true_count = checks_counts ? params->min_data_in_leaf : 0,
        .min_group_count = params->min_data_per_group,
        .max_categories = params->max_cat_threshold,
        .max_onehot_bins = params->max_cat_to_onehot,
        .is_monotone = params->monotone_constraints.count > 0,
        .is_random = params->extra_trees,
        .is_quantized = params->use_quantized_grad,
    };
}

static void classify(qw_growth_rules *rules) {
    qw_split_rules *split = &rules->split;
    split->keeps_dead = rules->n_forced > 0;
    split->has_free_outputs = split->penalty.max_step <= 0 &&
                              split->penalty.smoothing <= QW_EPSILON && !split->is_monotone;
    split->weighs_features = split->is_monotone || split->row_cost != 0 || rules->has_lazy_costs ||
                             rules->has_coupled_costs || rules->params->feature_contri.count > 0;
}

qw_status qw_growth_rules_build(const qw_grower *grower, const qw_params *params,
                                qw_growth_rules *out, qw_error *err) {
    const int64_t n_rows = QW_MAX(grower->share->n_global_rows, 2);
    *out = (qw_growth_rules){
        .params = params,
        .split = split_rules_of(params),
        .max_leaves = (int32_t)QW_MIN(params->num_leaves, n_rows),
        .max_depth = params->max_depth > 0 ? params->max_depth : INT32_MAX,
    };
    QW_CHECK(check_directions(grower, params, err));
    QW_CHECK(check_costs(grower, params, err));
    QW_CHECK(QW_MALLOC(&out->features, grower->n_features, err));
    fill_feature_rules(grower, out);
    QW_CHECK(place_planes(grower, out, err));
    QW_CHECK(qw_interactions_build(grower, out, err));
    QW_CHECK(qw_forced_load(grower, out, err));
    out->split.features = grower->share->bins.features;
    classify(out);
    return QW_DEVICE_DUPLICATE(grower->backend, &out->split.feature_rules, out->features,
                               grower->n_features, err);
}

void qw_growth_rules_free(qw_backend *backend, qw_growth_rules *rules) {
    QW_DEVICE_FREE(backend, rules->split.feature_rules);
    qw_free(rules->features);
    qw_free(rules->forced);
    qw_free(rules->interactions);
    *rules = (qw_growth_rules){0};
}

int32_t qw_reachable_leaves(const qw_grower *grower, const qw_growth_rules *rules) {
    const qw_split_rules *split = &rules->split;
    const int32_t n_least = split->count_plane ? split->min_count : split->min_true_count;
    const int64_t n_filled = QW_MAX(grower->share->n_global_rows / QW_MAX(n_least, 1), 2);
    const bool is_shallow = qw_depth_bounds_leaves(rules->max_depth, rules->max_leaves);
    return (int32_t)QW_MIN(n_filled, is_shallow ? 1 << rules->max_depth : rules->max_leaves);
}
