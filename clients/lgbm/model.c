/* A booster's model: loading, saving, describing and editing it. */
#include "adapter.h"

static qw_model_info describe(BoosterHandle booster) {
    lock_booster(booster, false);
    const qw_model_info info = qw_model_describe(booster->model);
    unlock_booster(booster, 0);
    return info;
}

static int importance_of(int type, qw_importance *out) {
    *out = type == C_API_FEATURE_IMPORTANCE_GAIN ? QW_IMPORTANCE_GAIN : QW_IMPORTANCE_SPLIT;
    if (type == C_API_FEATURE_IMPORTANCE_GAIN || type == C_API_FEATURE_IMPORTANCE_SPLIT) return 0;
    return REFUSE("Unknown importance type %d: it is 0 for splits or 1 for gains", type);
}

/* ---- Text ----------------------------------------------------------------------------------- */

int LGBM_BoosterCreateFromModelfile(const char *filename, int *out_num_iterations,
                                    BoosterHandle *out) {
    qw_model *model;
    NEED(filename, out_num_iterations, (void *)out);
    CHECK(result(qw_model_load(filename, &model, ERR)));
    *out_num_iterations = qw_model_describe(model).n_rounds;
    return booster_wrap(model, out);
}

int LGBM_BoosterLoadModelFromString(const char *model_str, int *out_num_iterations,
                                    BoosterHandle *out) {
    qw_model *model;
    NEED(model_str, out_num_iterations, (void *)out);
    CHECK(result(qw_model_from_text(model_str, strlen(model_str), &model, ERR)));
    *out_num_iterations = qw_model_describe(model).n_rounds;
    return booster_wrap(model, out);
}

int LGBM_BoosterSaveModel(BoosterHandle h, int start_iter, int n_iter, int imp_type,
                          const char *filename) {
    const qw_rounds rounds = {start_iter, n_iter};
    qw_importance importance;
    NEED(h, filename);
    CHECK(importance_of(imp_type, &importance));
    return READING(
        h, result(qw_model_save(h->model, QW_FORMAT_TEXT, rounds, importance, filename, ERR)));
}

static int to_text(BoosterHandle booster, qw_model_format format, qw_rounds rounds, int type,
                   char **out) {
    qw_importance importance;
    size_t size_bytes;
    CHECK(importance_of(type, &importance));
    return READING(booster, result(qw_model_to_text(booster->model, format, rounds, importance, out,
                                                    &size_bytes, ERR)));
}

int LGBM_BoosterSaveModelToString(BoosterHandle h, int start_iter, int n_iter, int imp_type,
                                  int64_t buffer_len, int64_t *out_len, char *out_str) {
    char *text;
    NEED(h, out_len);
    CHECK(to_text(h, QW_FORMAT_TEXT, (qw_rounds){start_iter, n_iter}, imp_type, &text));
    return give_text(text, buffer_len, out_len, out_str);
}

int LGBM_BoosterDumpModel(BoosterHandle h, int start_iter, int n_iter, int imp_type,
                          int64_t buffer_len, int64_t *out_len, char *out_str) {
    char *text;
    NEED(h, out_len);
    CHECK(to_text(h, QW_FORMAT_JSON, (qw_rounds){start_iter, n_iter}, imp_type, &text));
    return give_text(text, buffer_len, out_len, out_str);
}

int LGBM_BoosterGetLoadedParam(BoosterHandle h, int64_t buffer_len, int64_t *out_len,
                               char *out_str) {
    char *text;
    NEED(h, out_len);
    if (!h->is_loaded) {
        *out_len = sizeof "{}";
        if (out_str && *out_len <= buffer_len) memcpy(out_str, "{}", sizeof "{}");
        return 0;
    }
    CHECK(READING(h, result(qw_model_params(h->model, &text, ERR))));
    return give_text(text, buffer_len, out_len, out_str);
}

/* ---- Description ---------------------------------------------------------------------------- */

int LGBM_BoosterGetLinear(BoosterHandle h, int *out) {
    NEED(h, out);
    *out = describe(h).is_linear;
    return 0;
}

int LGBM_BoosterGetNumClasses(BoosterHandle h, int *out_len) {
    NEED(h, out_len);
    *out_len = describe(h).n_classes;
    return 0;
}

int LGBM_BoosterGetCurrentIteration(BoosterHandle h, int *out_iteration) {
    NEED(h, out_iteration);
    *out_iteration = describe(h).n_rounds;
    return 0;
}

int LGBM_BoosterNumModelPerIteration(BoosterHandle h, int *out_tree_per_iteration) {
    NEED(h, out_tree_per_iteration);
    *out_tree_per_iteration = describe(h).n_trees_per_round;
    return 0;
}

int LGBM_BoosterNumberOfTotalModel(BoosterHandle h, int *out_models) {
    NEED(h, out_models);
    const qw_model_info info = describe(h);
    *out_models = info.n_rounds * info.n_trees_per_round;
    return 0;
}

int LGBM_BoosterGetNumFeature(BoosterHandle h, int *out_len) {
    NEED(h, out_len);
    *out_len = describe(h).n_features;
    return 0;
}

static int list_features(const qw_model *model, const name_buffers *names) {
    CHECK(start_names(names, qw_model_describe(model).n_features));
    for (int i = 0; i < *names->count; i++) {
        qw_feature_info info;
        CHECK(result(qw_model_feature(model, i, &info, ERR)));
        give_name(names, i, info.plain_name);
    }
    return 0;
}

int LGBM_BoosterGetFeatureNames(BoosterHandle h, int len, int *out_len, size_t buffer_len,
                                size_t *out_buffer_len, char **out_strs) {
    const name_buffers names = {len, buffer_len, out_strs, out_len, out_buffer_len};
    NEED(h);
    return READING(h, list_features(h->model, &names));
}

int LGBM_BoosterValidateFeatureNames(BoosterHandle h, const char **data_names,
                                     int data_num_features) {
    NEED(h, (void *)data_names);
    return READING(h, result(qw_model_check_names(h->model, data_names, data_num_features, ERR)));
}

int LGBM_BoosterFeatureImportance(BoosterHandle h, int n_iter, int importance_type,
                                  double *out_results) {
    const qw_rounds rounds = {0, n_iter};
    qw_importance importance;
    NEED(h, out_results);
    CHECK(importance_of(importance_type, &importance));
    return READING(h, result(qw_model_importance(h->model, rounds, importance, out_results, ERR)));
}

static int find_bounds(BoosterHandle booster, double *lower, double *upper) {
    NEED(booster, lower, upper);
    lock_booster(booster, false);
    qw_model_bounds(booster->model, lower, upper);
    return unlock_booster(booster, 0);
}

int LGBM_BoosterGetUpperBoundValue(BoosterHandle h, double *out_results) {
    double lower;
    return find_bounds(h, &lower, out_results);
}

int LGBM_BoosterGetLowerBoundValue(BoosterHandle h, double *out_results) {
    double upper;
    return find_bounds(h, out_results, &upper);
}

/* ---- Editing -------------------------------------------------------------------------------- */

int LGBM_BoosterGetLeafValue(BoosterHandle h, int tree_idx, int leaf_idx, double *out_val) {
    NEED(h, out_val);
    return READING(h, result(qw_model_leaf_value(h->model, tree_idx, leaf_idx, out_val, ERR)));
}

int LGBM_BoosterSetLeafValue(BoosterHandle h, int tree_idx, int leaf_idx, double val) {
    NEED(h);
    return WRITING(h, result(qw_model_set_leaf_value(h->model, tree_idx, leaf_idx, val, ERR)));
}

int LGBM_BoosterShuffleModels(BoosterHandle h, int start_iter, int end_iter) {
    const int first = start_iter > 0 ? start_iter : 0;
    NEED(h);
    if (end_iter > 0 && end_iter <= first) return 0;
    const qw_rounds rounds = {first, end_iter > 0 ? end_iter - first : 0};
    return WRITING(h, result(qw_model_shuffle(h->model, rounds, ERR)));
}
