/* Building and releasing what one rank needs to train. */
#include "base/log.h"
#include "base/memory.h"
#include "base/number.h"
#include "train/apply_trees.h"
#include "train/replay.h"
#include "train/resident.h"
#include "train/sample.h"

enum {
    QUANTIZED_BITS = 24,       /* small integers never need the slower, wide sums */
    CHECKED_BYTES = 128 << 20, /* less is not worth asking the system about */
};

void qw_worker_drop_objective(qw_worker *worker) {
    qw_objective_free(worker->objective);
    qw_free(worker->initial_scores);
    worker->objective = NULL;
    worker->initial_scores = NULL;
    worker->has_fixed = false;
}

void qw_worker_release(qw_worker *worker) {
    if (!worker->share) return;
    qw_backend *backend = worker->share->backend;
    qw_resident_stop(worker);
    qw_grower_free(worker->grower);
    qw_worker_drop_objective(worker);
    QW_DEVICE_FREE(backend, worker->gradients);
    QW_DEVICE_FREE(backend, worker->quantized);
    QW_DEVICE_FREE(backend, worker->fixed);
    QW_DEVICE_FREE(backend, worker->undropped);
    QW_DEVICE_FREE(backend, worker->sketch);
    QW_DEVICE_FREE(backend, worker->is_labelled);
    QW_DEVICE_FREE(backend, worker->in_bag);
    QW_DEVICE_FREE(backend, worker->known_in_bag);
    *worker = (qw_worker){0};
}

static qw_status check_data(const qw_params *params, const qw_share *share, qw_error *err) {
    QW_CHECK(qw_params_check_label_columns(params, share->n_label_columns, err));
    if (params->boosting == QW_BOOSTING_RF && share->n_init_classes)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, QW_FOREST_WITH_INIT_SCORE);
    if (qw_is_bagging(params) && params->bagging_by_query && !share->n_global_queries)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "bagging_by_query needs queries, but the Dataset has no group");
    return QW_OK;
}

/* A system may hand out memory that it cannot back, and end the process when it is used. */
static qw_status check_room(const qw_trainer *trainer, const qw_share *share, int32_t n_arrays,
                            qw_error *err) {
    const double needed = (double)share->n_rows * trainer->n_classes * n_arrays * sizeof(double);
    if (needed < CHECKED_BYTES) return QW_OK;
    const size_t available = share->backend->memory->free_bytes(share->backend);
    if (needed <= (double)available) return QW_OK;
    return QW_FAIL(err, QW_ERROR_MEMORY,
                   "Not enough memory on %s: the scores and gradients of %lld rows, with "
                   "num_class=%d, need %.0f bytes and %zu are available",
                   share->backend->name, (long long)share->n_rows, trainer->n_classes, needed,
                   available);
}

static qw_status allocate(qw_trainer *trainer, int32_t member, qw_error *err) {
    const qw_params *params = trainer->params;
    qw_worker *worker = &trainer->workers[member];
    qw_backend *backend = worker->share->backend;
    const int64_t n_rows = worker->share->n_rows;
    const int64_t count = n_rows * trainer->n_classes;
    const bool lacks_scores = !trainer->sets[0]->parts[member].scores;
    const bool lacks_fixed = params->boosting == QW_BOOSTING_RF && !worker->fixed;
    const bool lacks_undropped = params->boosting == QW_BOOSTING_DART && !worker->undropped;
    const bool lacks_quantized = params->use_quantized_grad && !worker->quantized &&
                                 !qw_shares_trees(params) &&
                                 (params->quant_train_renew_leaf || params->linear_tree);
    QW_CHECK(check_room(
        trainer, worker->share,
        !worker->gradients + lacks_scores + lacks_fixed + lacks_undropped + lacks_quantized, err));
    if (lacks_scores) QW_CHECK(qw_scored_set_clear_scores(trainer->sets[0], member, err));
    if (!worker->gradients) QW_CHECK(QW_DEVICE_ALLOC(backend, &worker->gradients, count, err));
    if (lacks_fixed) QW_CHECK(QW_DEVICE_ALLOC(backend, &worker->fixed, count, err));
    if (lacks_undropped) QW_CHECK(QW_DEVICE_ALLOC(backend, &worker->undropped, count, err));
    if (lacks_quantized) QW_CHECK(QW_DEVICE_ALLOC(backend, &worker->quantized, count, err));
    if (qw_shares_trees(params) && !worker->sketch)
        QW_CHECK(QW_DEVICE_ALLOC(backend, &worker->sketch, n_rows, err));
    if (worker->in_bag) return QW_OK;
    if (!qw_is_bagging(params) && params->data_sample_strategy != QW_SAMPLING_GOSS) return QW_OK;
    return QW_DEVICE_ALLOC(backend, &worker->in_bag, n_rows, err);
}

static qw_status prepare_grower(const qw_trainer *trainer, qw_worker *worker,
                                qw_replay_needs *needs, qw_error *err) {
    const qw_params *params = trainer->params;
    const int32_t bits =
        params->use_quantized_grad ? QUANTIZED_BITS : qw_gradient_bits(params, worker->share);
    if (worker->grower && bits == worker->gradient_bits) return QW_OK;
    qw_grower_free(worker->grower);
    worker->grower = NULL;
    worker->gradient_bits = bits;
    const int32_t n_trees = qw_shares_trees(params) ? 1 : trainer->n_classes;
    QW_CHECK(qw_grower_create(worker->share, params, bits, n_trees, &worker->grower, err));
    needs->costs = qw_grower_has_memory(worker->grower);
    return QW_OK;
}

qw_status qw_worker_prepare(void *context, const qw_member *member, qw_error *err) {
    qw_trainer *trainer = context;
    qw_worker *worker = &trainer->workers[member->index];
    if (!worker->share) {
        QW_CHECK(qw_trainer_agree(trainer, member, err));
        QW_CHECK(qw_scored_set_open(trainer->sets[0], member, trainer->devices.count, err));
        worker->share = trainer->sets[0]->parts[member->index].share;
    }
    QW_CHECK(check_data(trainer->params, worker->share, err));
    QW_CHECK(allocate(trainer, member->index, err));
    qw_replay_needs needs = {0};
    if (!worker->objective) {
        QW_CHECK(qw_objective_create(worker->share, trainer->params, &worker->objective, err));
        QW_CHECK(qw_objective_set_state(worker->objective, trainer->objective_state,
                                        trainer->objective_state_size, err));
        needs.positions = !trainer->objective_state && trainer->n_own_rounds == 0 &&
                          qw_objective_state_size(worker->objective) > 0;
    }
    QW_CHECK(prepare_grower(trainer, worker, &needs, err));
    return qw_replay(trainer, member->index, needs, err);
}

qw_status qw_worker_start_scores(qw_trainer *trainer, int32_t member, qw_start_score *out,
                                 qw_error *err) {
    qw_worker *worker = &trainer->workers[member];
    memset(out, 0, (size_t)trainer->n_classes * sizeof *out);
    if (worker->share->n_init_classes) return QW_OK;
    const bool is_new = !worker->initial_scores;
    if (is_new) {
        QW_CHECK(QW_MALLOC(&worker->initial_scores, trainer->n_classes, err));
        QW_CHECK(qw_objective_initial_scores(worker->objective, worker->initial_scores, err));
    }
    const bool boosts = trainer->params->boost_from_average || trainer->binning->n_features == 0;
    for (int32_t i = 0; i < trainer->n_classes; i++) {
        const double score = worker->initial_scores[i];
        if (fabs(score) <= QW_EPSILON) continue;
        out[i] = (qw_start_score){boosts ? score : 0, score};
        if (is_new && boosts)
            qw_log(trainer->params->verbosity, QW_LOG_INFO, "Start training from score %s",
                   qw_spell(score).text);
    }
    return QW_OK;
}

qw_status qw_worker_drop(qw_trainer *trainer, int32_t member, const qw_drop *drop, qw_error *err) {
    qw_worker *worker = &trainer->workers[member];
    if (worker->has_undropped) return QW_OK;
    const int32_t n_classes = trainer->n_classes;
    QW_CHECK(QW_DEVICE_COPY(worker->share->backend, worker->undropped,
                            trainer->sets[0]->parts[member].scores,
                            worker->share->n_rows * n_classes, err));
    qw_addend *addends = NULL;
    const int32_t count = drop->count * n_classes;
    QW_CHECK(QW_MALLOC(&addends, count, err));
    for (int32_t i = 0; i < count; i++) {
        const int32_t tree = drop->rounds[i / n_classes] * n_classes + i % n_classes;
        addends[i] = (qw_addend){trainer->trees.items[tree], i % n_classes, true};
    }
    const qw_status status = qw_apply_trees(worker->share, addends, count, worker->undropped, err);
    qw_free(addends);
    worker->has_undropped = status == QW_OK;
    return status;
}
