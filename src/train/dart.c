#include "train/dart.h"

#include "base/memory.h"
#include "train/convert.h"

/* The total weight, then those of the model's last rounds. */
#define RECORD_NAME "dart_weights"

void qw_dart_free(qw_dart *dart) {
    qw_free(dart->weights);
    *dart = (qw_dart){0};
}

static bool is_valid(const double *record, int64_t count, int32_t n_rounds) {
    if (count < 2 || count - 1 > n_rounds) return false;
    for (int64_t i = 0; i < count; i++)
        if (!isfinite(record[i]) || record[i] < 0) return false;
    return true;
}

qw_status qw_dart_resume(const qw_model *model, const qw_tree_list *trees,
                         const qw_binning *binning, qw_dart *out, qw_error *err) {
    const qw_model_info info = qw_model_describe(model);
    *out = (qw_dart){.first_round = info.n_rounds};
    qw_status status = QW_OK;
    double *record = NULL;
    int64_t count = 0;
    QW_CHECK(qw_model_record(model, RECORD_NAME, &record, &count, err));
    if (!is_valid(record, count, info.n_rounds)) goto done;
    const int32_t n_rounds = (int32_t)count - 1;
    const int32_t n_trees = n_rounds * info.n_trees_per_round;
    bool fits = false;
    QW_TRY(qw_trees_fit_bins(trees->items + trees->count - n_trees, n_trees, binning, &fits, err));
    if (!fits) goto done;
    *out = (qw_dart){info.n_rounds - n_rounds, n_rounds, record[0], record};
    memmove(record, record + 1, (size_t)n_rounds * sizeof *record);
    return QW_OK;
done:
    qw_free(record);
    return status;
}

qw_status qw_dart_record(const qw_dart *dart, qw_model *model, qw_error *err) {
    if (dart->n_rounds == 0) return QW_OK;
    double *record = NULL;
    QW_CHECK(QW_MALLOC(&record, dart->n_rounds + 1, err));
    record[0] = dart->total_weight;
    memcpy(record + 1, dart->weights, (size_t)dart->n_rounds * sizeof *record);
    const qw_status status =
        qw_model_set_record(model, RECORD_NAME, QW_RECORD_END, record, dart->n_rounds + 1, err);
    qw_free(record);
    return status;
}

static void choose_rounds(const qw_dart *dart, const qw_params *params, qw_lcg *lcg, qw_drop *out) {
    const double per_weight = dart->n_rounds / dart->total_weight;
    double chance = params->drop_rate;
    if (params->max_drop > 0)
        chance =
            fmin(chance, params->uniform_drop ? params->max_drop / (double)dart->n_rounds
                                              : params->max_drop * per_weight / dart->total_weight);
    for (int32_t i = 0; i < dart->n_rounds; i++) {
        const double own = params->uniform_drop ? chance : chance * dart->weights[i] * per_weight;
        if (!(qw_lcg_uniform(lcg) < own)) continue;
        out->rounds[out->count++] = dart->first_round + i;
        if (out->count == params->max_drop) return;
    }
}

qw_status qw_dart_draw(const qw_dart *dart, const qw_params *params, qw_lcg *lcg, qw_drop *out,
                       qw_error *err) {
    const double rate = params->learning_rate;
    *out = (qw_drop){.rate = params->boosting == QW_BOOSTING_RF ? 1 : rate};
    if (params->boosting != QW_BOOSTING_DART) return QW_OK;
    if (qw_lcg_uniform(lcg) < params->skip_drop || dart->n_rounds == 0) return QW_OK;
    QW_CHECK(QW_MALLOC(&out->rounds, dart->n_rounds, err));
    choose_rounds(dart, params, lcg, out);
    QW_CHECK(QW_RESIZE(&out->rounds, out->count, err));
    if (out->count == 0) return QW_OK;
    out->divisor = out->count + (params->xgboost_dart_mode ? rate : 1);
    out->rate = rate / out->divisor;
    out->factors[0] = params->xgboost_dart_mode ? out->rate : 1 / out->divisor;
    out->factors[1] = params->xgboost_dart_mode ? out->count / rate : out->count;
    return QW_OK;
}

static void advance(qw_dart *dart, const qw_drop *drop) {
    for (int32_t i = 0; i < drop->count; i++) {
        double *weight = &dart->weights[drop->rounds[i] - dart->first_round];
        dart->total_weight -= *weight * (1 / drop->divisor);
        *weight *= drop->count / drop->divisor;
    }
    dart->weights[dart->n_rounds++] = drop->rate;
    dart->total_weight += drop->rate;
}

static void retreat(qw_dart *dart, const qw_drop *drop) {
    dart->total_weight -= dart->weights[--dart->n_rounds];
    for (int32_t i = 0; i < drop->count; i++) {
        double *weight = &dart->weights[drop->rounds[i] - dart->first_round];
        *weight /= drop->count / drop->divisor;
        dart->total_weight += *weight * (1 / drop->divisor);
    }
}

static qw_status scale_tree(const qw_model *model, const qw_drop *drop, qw_direction direction,
                            qw_tree_swap *swap, qw_error *err) {
    const qw_tree *old = qw_model_tree(model, swap->index);
    qw_tree *tree = NULL;
    const qw_status status = qw_tree_copy(old, &tree, err);
    qw_tree_free(old);
    QW_CHECK(status);
    for (int i = 0; i < 2; i++)
        qw_tree_scale(tree, direction == QW_FORWARD ? drop->factors[i] : 1 / drop->factors[i]);
    swap->tree = tree;
    return QW_OK;
}

qw_status qw_dart_reweigh(const qw_dart *dart, const qw_drop *drop, qw_direction direction,
                          const qw_model *model, qw_reweighing *out, qw_error *err) {
    out->dart = (qw_dart){dart->first_round, dart->n_rounds, dart->total_weight, NULL};
    QW_CHECK(QW_MALLOC(&out->dart.weights, dart->n_rounds + 1, err));
    for (int32_t i = 0; i < dart->n_rounds; i++) out->dart.weights[i] = dart->weights[i];
    (direction == QW_FORWARD ? advance : retreat)(&out->dart, drop);

    const int32_t n_classes = qw_model_describe(model).n_trees_per_round;
    QW_CHECK(QW_CALLOC(&out->swaps, drop->count * n_classes, err));
    out->n_swaps = drop->count * n_classes;
    for (int32_t i = 0; i < out->n_swaps; i++) {
        out->swaps[i].index = drop->rounds[i / n_classes] * n_classes + i % n_classes;
        QW_CHECK(scale_tree(model, drop, direction, &out->swaps[i], err));
    }
    return QW_OK;
}

void qw_reweighing_free(qw_reweighing *reweighing) {
    for (int32_t i = 0; i < reweighing->n_swaps; i++) qw_tree_free(reweighing->swaps[i].tree);
    qw_free(reweighing->swaps);
    qw_dart_free(&reweighing->dart);
}
