/* Adding rounds to the model and taking them out again, with the record that lets another run carry
 * on from it. */
#include "base/memory.h"
#include "train/trainer.h"

#define FIRST_RATE "first_learning_rate"
#define POSITION_BIAS "position_bias"

/* A caller who changes the model this often would have every launch ahead thrown away. */
enum { N_UNSETTLED_ROUNDS = 4 };

static qw_status read_objective_state(qw_trainer *trainer, qw_error *err) {
    qw_status status = QW_OK;
    double *record = NULL;
    int64_t count = 0;
    QW_CHECK(qw_model_record(trainer->model, POSITION_BIAS, &record, &count, err));
    if (count == 0 || count > INT32_MAX) goto done;
    QW_TRY(QW_MALLOC(&trainer->objective_state, count, err));
    trainer->objective_state_size = (int32_t)count;
    for (int64_t i = 0; i < count; i++)
        trainer->objective_state[i] = fabs(record[i]) < 1e38 ? (float)record[i] : 0;
done:
    qw_free(record);
    return status;
}

static qw_status record_objective_state(qw_model *model, const float *state, int32_t size,
                                        qw_error *err) {
    if (size == 0) return QW_OK;
    double *record = NULL;
    QW_CHECK(QW_MALLOC(&record, size, err));
    for (int32_t i = 0; i < size; i++) record[i] = state[i];
    const qw_status status =
        qw_model_set_record(model, POSITION_BIAS, QW_RECORD_END, record, size, err);
    qw_free(record);
    return status;
}

qw_status qw_trainer_resume_random_state(qw_trainer *trainer, qw_error *err) {
    int32_t n_trained = 0;
    for (int32_t i = 0; i < trainer->n_classes; i++)
        n_trained += qw_objective_trains_class(trainer->workers[0].objective, i);
    return qw_random_state_resume(trainer->model, trainer->params, trainer->binning, n_trained,
                                  &trainer->random_state, err);
}

qw_status qw_trainer_resume(qw_trainer *trainer, qw_error *err) {
    if (trainer->params->boosting == QW_BOOSTING_DART)
        QW_CHECK(
            qw_dart_resume(trainer->model, &trainer->trees, trainer->binning, &trainer->dart, err));
    return read_objective_state(trainer, err);
}

qw_status qw_trainer_first_rate(const qw_trainer *trainer, double *out, qw_error *err) {
    double *record = NULL;
    int64_t count = 0;
    QW_CHECK(qw_model_record(trainer->model, FIRST_RATE, &record, &count, err));
    *out = count == 1 && record[0] > 0 && isfinite(record[0]) ? record[0] : 0;
    qw_free(record);
    return QW_OK;
}

qw_status qw_trainer_change_model(qw_trainer *trainer, const qw_model_change *change,
                                  qw_error *err) {
    QW_CHECK(qw_tree_list_apply(&trainer->trees, trainer->model, change, err));
    trainer->model_version = qw_model_version(trainer->model);
    if (change->n_removed || change->n_swaps) trainer->fitted = (qw_fitted_count){0};
    for (int32_t i = 0; i < QW_MAX_GPUS; i++) trainer->workers[i].has_undropped = false;
    return QW_OK;
}

static qw_status record_round(const qw_trainer *trainer, const qw_finished_round *round,
                              const qw_dart *dart, qw_error *err) {
    qw_model *model = trainer->model;
    if (round->hidden_rate > 0)
        QW_CHECK(
            qw_model_set_record(model, FIRST_RATE, QW_RECORD_START, &round->hidden_rate, 1, err));
    QW_CHECK(qw_random_state_record(&round->random_state, trainer->params, model, err));
    QW_CHECK(qw_dart_record(dart, model, err));
    return record_objective_state(model, round->objective_state, round->objective_state_size, err);
}

/* The record belongs to the round, so the round is taken back if it cannot be written. */
static qw_status add_round(qw_trainer *trainer, const qw_finished_round *round,
                           const qw_reweighing *next, qw_error *err) {
    qw_reweighing former = {0};
    QW_CHECK(QW_DUPLICATE(&former.swaps, next->swaps, next->n_swaps, err));
    former.n_swaps = next->n_swaps;
    for (int32_t i = 0; i < former.n_swaps; i++)
        former.swaps[i].tree = qw_tree_retain(trainer->trees.items[former.swaps[i].index]);
    const qw_model_change change = {.swaps = next->swaps,
                                    .n_swaps = next->n_swaps,
                                    .added = (const qw_tree *const *)round->trees,
                                    .n_added = trainer->n_classes};
    const qw_model_change undo = {trainer->n_classes, former.swaps, former.n_swaps, NULL, 0};
    qw_status status = QW_OK;
    QW_TRY(qw_trainer_change_model(trainer, &change, err));
    status = record_round(trainer, round, &next->dart, err);
    if (status != QW_OK) qw_trainer_change_model(trainer, &undo, NULL);
done:
    qw_reweighing_free(&former);
    return status;
}

static void swap_darts(qw_dart *a, qw_dart *b) {
    const qw_dart held = *a;
    *a = *b;
    *b = held;
}

qw_status qw_trainer_commit(qw_trainer *trainer, qw_finished_round *round, qw_drop *drop,
                            qw_error *err) {
    qw_status status = QW_OK;
    qw_reweighing next = {0};
    QW_TRY(
        QW_RESERVE(&trainer->history, &trainer->history_capacity, trainer->n_own_rounds + 1, err));
    if (trainer->params->boosting == QW_BOOSTING_DART)
        QW_TRY(qw_dart_reweigh(&trainer->dart, drop, QW_FORWARD, trainer->model, &next, err));
    QW_TRY(add_round(trainer, round, &next, err));

    swap_darts(&trainer->dart, &next.dart);
    trainer->random_state = round->random_state;
    trainer->history[trainer->n_own_rounds++] = *drop;
    drop->rounds = NULL;
    if (trainer->n_unsettled_rounds) trainer->n_unsettled_rounds--;
    qw_free(trainer->objective_state);
    trainer->objective_state = round->objective_state;
    trainer->objective_state_size = round->objective_state_size;
    round->objective_state = NULL;
done:
    qw_reweighing_free(&next);
    return status;
}

qw_status qw_trainer_expect_change(qw_trainer *trainer, qw_error *err) {
    trainer->n_unsettled_rounds = N_UNSETTLED_ROUNDS;
    for (int32_t i = 0; i < trainer->n_sets; i++)
        QW_CHECK(qw_scored_set_expect_change(trainer->sets[i], &trainer->trees, err));
    return QW_OK;
}

static qw_status remove_round(qw_trainer *trainer, qw_error *err) {
    qw_status status = QW_OK;
    qw_reweighing next = {0};
    const qw_drop *drop = &trainer->history[trainer->n_own_rounds - 1];
    if (trainer->params->boosting == QW_BOOSTING_DART)
        QW_TRY(qw_dart_reweigh(&trainer->dart, drop, QW_BACKWARD, trainer->model, &next, err));
    QW_TRY(qw_trainer_change_model(
        trainer, &(qw_model_change){trainer->n_classes, next.swaps, next.n_swaps, NULL, 0}, err));
    swap_darts(&trainer->dart, &next.dart);
    qw_free(drop->rounds);
    trainer->n_own_rounds--;
done:
    qw_reweighing_free(&next);
    return status;
}

qw_status qw_trainer_remove_rounds(qw_trainer *trainer, int32_t count, qw_error *err) {
    QW_CHECK(qw_trainer_expect_change(trainer, err));
    for (; count > 0 && trainer->n_own_rounds > 0; count--) QW_CHECK(remove_round(trainer, err));
    /* A grower that remembers what those trees paid for must be made again. */
    if (trainer->workers[0].grower && qw_grower_has_memory(trainer->workers[0].grower))
        qw_trainer_release_workers(trainer);
    return QW_OK;
}

void qw_trainer_forget_history(qw_trainer *trainer) {
    while (trainer->n_own_rounds) qw_free(trainer->history[--trainer->n_own_rounds].rounds);
}

qw_status qw_trainer_rollback(qw_trainer *trainer, qw_error *err) {
    QW_CHECK(qw_trainer_check(trainer, err));
    QW_CHECK(qw_trainer_refresh(trainer, err));
    if (trainer->n_own_rounds == 0) return QW_OK;
    QW_CHECK(qw_trainer_remove_rounds(trainer, 1, err));
    /* The round is gone even if this fails, and a model without a record is sound. */
    const qw_finished_round last = {.random_state = trainer->random_state,
                                    .objective_state = trainer->objective_state,
                                    .objective_state_size = trainer->objective_state_size};
    if (trainer->trees.count) record_round(trainer, &last, &trainer->dart, NULL);
    return qw_trainer_renew_baseline(trainer, err);
}
