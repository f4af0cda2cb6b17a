/* Starting and ending a run, and giving it data. */
#include "train/trainer.h"

#include "base/log.h"
#include "base/memory.h"
#include "binning/encoding.h"
#include "cluster/cluster.h"
#include "dataset/cut_at_queries.h"
#include "dataset/dataset.h"
#include "train/base_objective.h"
#include "train/create_model.h"
#include "train/encode.h"

static qw_status check_dataset(const qw_dataset *dataset, qw_error *err) {
    if (!dataset) return QW_FAIL(err, QW_ERROR_ARGUMENT, "The Dataset is NULL");
    return qw_dataset_check_ready(dataset, err);
}

static qw_status check_base(const qw_trainer *trainer, const qw_model *base, qw_error *err) {
    const qw_model_info info = qw_model_describe(base);
    if (info.n_features != trainer->binning->n_inputs)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "The number of features in data (%d) is not the same as it was in training "
                       "data (%d)",
                       trainer->binning->n_inputs, info.n_features);
    if (info.n_trees_per_round != trainer->n_classes)
        return QW_FAIL(
            err, QW_ERROR_ARGUMENT, "The base model has %d trees in each round, but %s%d",
            info.n_trees_per_round,
            trainer->params->n_label_columns > 1 ? "the number of label columns is " : "num_class=",
            trainer->n_classes);
    const bool is_forest = trainer->params->boosting == QW_BOOSTING_RF;
    if (info.n_rounds && qw_model_is_averaged(base) != is_forest)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       is_forest ? "boosting=rf cannot continue a base model that was boosted"
                                 : "The base model is a random forest, which only boosting=rf can "
                                   "continue");
    return qw_objective_check_link(base, trainer->params, err);
}

static qw_status make_model(qw_trainer *trainer, const qw_dataset *dataset, const qw_model *base,
                            qw_error *err) {
    QW_CHECK(qw_model_create(dataset, trainer->params, &trainer->model, err));
    trainer->n_classes = qw_model_describe(trainer->model).n_trees_per_round;
    if (base) {
        QW_CHECK(check_base(trainer, base, err));
        QW_CHECK(qw_model_merge(trainer->model, base, err));
    }
    trainer->model_version = qw_model_version(trainer->model);
    QW_CHECK(qw_tree_list_read(&trainer->trees, trainer->model, err));
    QW_CHECK(qw_tree_list_assign(&trainer->base, &trainer->trees, err));
    return qw_trainer_resume(trainer, err);
}

static qw_status append_set(qw_trainer *trainer, qw_dataset *dataset, const qw_array *base_scores,
                            qw_error *err) {
    QW_CHECK(qw_dataset_cut_at_queries(dataset, err));
    QW_CHECK(QW_RESIZE(&trainer->sets, trainer->n_sets + 1, err));
    QW_CHECK(qw_scored_set_create(dataset, trainer->n_classes, base_scores, &trainer->base,
                                  &trainer->sets[trainer->n_sets], err));
    if (base_scores && trainer->params->boosting == QW_BOOSTING_RF)
        trainer->sets[trainer->n_sets]->n_averaged = trainer->base.count / trainer->n_classes;
    qw_scored_set *set = trainer->sets[trainer->n_sets++];
    if (!trainer->binning->encoding) return QW_OK;
    return qw_scored_set_encode(set, trainer->binning, false, err);
}

static qw_status set_up(qw_trainer *trainer, qw_dataset *dataset, const char *params,
                        const qw_model *base, const qw_array *base_scores, qw_error *err) {
    trainer->binning = qw_binning_retain(dataset->binning);
    trainer->cluster = dataset->cluster;
    QW_CHECK(qw_trainer_read_params(trainer, dataset, params, base, err));
    QW_CHECK(make_model(trainer, dataset, base, err));
    QW_CHECK(qw_trainer_agree_on_inputs(trainer, err));
    QW_CHECK(append_set(trainer, dataset, base_scores, err));
    return qw_trainer_choose_devices(trainer, &trainer->devices, err);
}

static void describe(const qw_trainer *trainer) {
    const int32_t verbosity = trainer->params->verbosity;
    const qw_binning *binning = trainer->binning;
    if (binning->n_features == 0)
        qw_log(verbosity, QW_LOG_WARNING,
               "There are no meaningful features: every column is constant, or cannot be split "
               "under min_data_in_bin and min_data_in_leaf");
    int32_t n_bins = 0;
    for (int32_t i = 0; i < binning->n_features; i++) n_bins += binning->features[i].n_bins;
    qw_log(verbosity, QW_LOG_INFO, "Total Bins %d", n_bins);
    qw_log(verbosity, QW_LOG_INFO,
           "Number of data points in the train set: %lld, number of used features: %d",
           (long long)trainer->sets[0]->dataset->n_global_rows, binning->n_features);
    qw_log(verbosity, QW_LOG_INFO, "Training on %s", trainer->device.text);
}

/* `*out` is the caller's even on failure. */
static qw_status plan(qw_dataset *dataset, const char *params, const qw_model *base,
                      const qw_array *base_scores, qw_trainer **out, qw_error *err) {
    QW_CHECK(check_dataset(dataset, err));
    qw_status status = QW_CALLOC(out, 1, err);
    if (status == QW_OK) status = set_up(*out, dataset, params, base, base_scores, err);
    return status == QW_OK ? QW_OK : qw_cluster_settle(dataset->cluster, status, err);
}

static qw_status open_validation_sets(qw_trainer *trainer, qw_error *err) {
    for (int32_t set = 1; set < trainer->n_sets; set++)
        QW_CHECK(qw_trainer_open_set(trainer, set, err));
    return QW_OK;
}

qw_status qw_trainer_begin(qw_trainer *trainer, qw_error *err) {
    QW_CHECK(qw_trainer_encode(trainer, err));
    QW_CHECK(qw_trainer_perform(trainer, qw_worker_prepare, trainer, err));
    QW_CHECK(qw_trainer_gate(trainer, qw_trainer_resume_random_state(trainer, err), err));
    describe(trainer);
    return open_validation_sets(trainer, err);
}

qw_status qw_trainer_create(qw_dataset *dataset, const char *params, const qw_model *base,
                            const qw_array *base_scores, qw_trainer **out, qw_error *err) {
    if (!out) return QW_FAIL(err, QW_ERROR_ARGUMENT, "The place for the trainer is NULL");
    *out = NULL;
    qw_status status = QW_OK;
    qw_trainer *trainer = NULL;
    QW_TRY(plan(dataset, params, base, base_scores, &trainer, err));
    QW_TRY(qw_trainer_begin(trainer, err));
    *out = trainer;
    return QW_OK;
done:
    qw_trainer_free(trainer);
    return status;
}

static void ignore(void *context, qw_log_level level, const char *message) {
    (void)context, (void)level, (void)message;
}

qw_status qw_trainer_limit_threads(qw_trainer *trainer, int32_t max_threads, qw_error *err) {
    const int32_t n_before = qw_trainer_n_threads(trainer);
    trainer->max_threads = max_threads;
    if (!trainer->team || !qw_trainer_is_on_cpu(trainer) || trainer->cluster ||
        qw_trainer_n_threads(trainer) == n_before)
        return QW_OK;
    qw_trainer_close_team(trainer);
    QW_CHECK(qw_trainer_refresh(trainer, err));
    qw_log_divert(ignore, NULL); /* it has all been said */
    qw_status status = qw_trainer_perform(trainer, qw_worker_prepare, trainer, err);
    if (status == QW_OK) status = open_validation_sets(trainer, err);
    qw_log_divert(NULL, NULL);
    return status;
}

void qw_trainer_free(qw_trainer *trainer) {
    if (!trainer) return;
    qw_trainer_close_team(trainer);
    qw_pool_free(trainer->pool_of_folds);
    for (int32_t i = 0; i < trainer->n_sets; i++) qw_scored_set_free(trainer->sets[i]);
    qw_free((void *)trainer->sets);
    qw_trainer_forget_history(trainer);
    qw_free(trainer->history);
    qw_free(trainer->objective_state);
    qw_dart_free(&trainer->dart);
    qw_tree_list_free(&trainer->base);
    qw_tree_list_free(&trainer->trees);
    qw_model_free(trainer->model);
    qw_free(trainer->metrics);
    qw_binning_free(trainer->binning);
    qw_params_free(trainer->params);
    qw_free(trainer);
}

qw_model *qw_trainer_model(qw_trainer *trainer) {
    return trainer ? qw_model_retain(trainer->model) : NULL;
}

const char *qw_trainer_device(const qw_trainer *trainer) {
    return trainer ? trainer->device.text : "";
}

/* ---- More data ------------------------------------------------------------------------------ */

static qw_status append_like_training(qw_trainer *trainer, qw_dataset *dataset,
                                      const qw_array *base_scores, qw_error *err) {
    QW_CHECK(check_dataset(dataset, err));
    QW_CHECK(qw_trainer_refresh(trainer, err));
    if (!qw_binning_equal(dataset->binning, qw_binning_plain(trainer->binning)))
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "The Dataset has different bin mappers from the training data: build it "
                       "with the training data as its reference");
    if (dataset->cluster != trainer->cluster)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "The Dataset must be built with the same cluster as the training data");
    if (trainer->params->linear_tree && !dataset->params->linear_tree)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "linear_tree needs the raw values of every Dataset: build this one with "
                       "linear_tree=true");
    return append_set(trainer, dataset, base_scores, err);
}

qw_status qw_trainer_plan(qw_dataset *const *sets, int32_t n_sets, const char *params,
                          qw_trainer **out, qw_error *err) {
    QW_CHECK(plan(sets[0], params, NULL, NULL, out, err));
    for (int32_t i = 1; i < n_sets; i++)
        QW_CHECK(qw_trainer_gate(*out, append_like_training(*out, sets[i], NULL, err), err));
    return QW_OK;
}

qw_status qw_trainer_add_validation(qw_trainer *trainer, qw_dataset *dataset,
                                    const qw_array *base_scores, qw_error *err) {
    QW_CHECK(qw_trainer_check(trainer, err));
    QW_CHECK(
        qw_trainer_gate(trainer, append_like_training(trainer, dataset, base_scores, err), err));
    const qw_status status = qw_trainer_open_set(trainer, trainer->n_sets - 1, err);
    if (status != QW_OK) qw_scored_set_free(trainer->sets[--trainer->n_sets]);
    return status;
}

qw_status qw_trainer_set_dataset(qw_trainer *trainer, qw_dataset *dataset,
                                 const qw_array *base_scores, qw_error *err) {
    QW_CHECK(qw_trainer_check(trainer, err));
    if (trainer->binning->encoding)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "Cannot change the training data during a run with category_encoders; start "
                       "a new run from the model");
    QW_CHECK(
        qw_trainer_gate(trainer, append_like_training(trainer, dataset, base_scores, err), err));

    qw_scored_set *before = trainer->sets[0];
    qw_scored_set *after = trainer->sets[--trainer->n_sets];
    qw_trainer_release_workers(trainer);
    qw_scored_set_release(before);
    trainer->sets[0] = after;
    const qw_status status = qw_trainer_perform(trainer, qw_worker_prepare, trainer, err);
    if (status != QW_OK) trainer->sets[0] = before;
    qw_scored_set_free(status == QW_OK ? before : after);
    if (status == QW_OK) trainer->random_state.n_bags = 0;
    return status;
}

/* ---- Rounds --------------------------------------------------------------------------------- */

qw_status qw_trainer_update(qw_trainer *trainer, bool *no_split, qw_error *err) {
    QW_CHECK(qw_trainer_check(trainer, err));
    QW_CHECK(qw_trainer_round(trainer, &(qw_round_request){0}, no_split, err));
    return qw_trainer_renew_baseline(trainer, err);
}

qw_status qw_trainer_update_custom(qw_trainer *trainer, const qw_array *gradients,
                                   const qw_array *hessians, bool *no_split, qw_error *err) {
    QW_CHECK(qw_trainer_check(trainer, err));
    if (!gradients || !hessians)
        return qw_trainer_gate(
            trainer, QW_FAIL(err, QW_ERROR_ARGUMENT, "The gradients or the hessians are NULL"),
            err);
    const qw_array derivatives[2] = {*gradients, *hessians};
    return qw_trainer_round(trainer, &(qw_round_request){.derivatives = derivatives}, no_split,
                            err);
}
