/* One round of boosting: gradients, rows, and a tree for each class. */
#include "train/round.h"

#include "backend/steps.h"
#include "base/log.h"
#include "base/memory.h"
#include "dataset/dataset.h"
#include "steps/shared.h"
#include "train/apply_trees.h"
#include "train/arrays.h"
#include "train/convert.h"
#include "train/linear.h"
#include "train/resident.h"
#include "train/sample.h"

static void free_trees(qw_tree **trees, int32_t count) {
    for (int32_t i = 0; trees && i < count; i++) qw_tree_free(trees[i]);
    qw_free((void *)trees);
}

/* ---- Gradients ------------------------------------------------------------------------------ */

static qw_status add_biases(const qw_round_state *round, double *scores, qw_error *err) {
    for (int32_t i = 0; i < round->n_classes; i++)
        if (round->starts[i].bias != 0)
            QW_CHECK(qw_scores_shift(round->share, scores + i * round->share->n_rows,
                                     round->starts[i].bias, err));
    return QW_OK;
}

/* Every tree of a random forest fits the gradients at the initial scores. */
static qw_status fix_gradients(const qw_round_state *round, qw_error *err) {
    qw_backend *backend = round->share->backend;
    const int64_t count = round->share->n_rows * round->n_classes;
    qw_status status = QW_OK;
    double *scores = NULL;
    QW_CHECK(QW_DEVICE_ALLOC(backend, &scores, count, err));
    QW_TRY(QW_DEVICE_ZERO(backend, scores, count, err));
    QW_TRY(add_biases(round, scores, err));
    QW_TRY(qw_objective_gradients(round->worker->objective, scores, 0, round->worker->fixed, err));
    round->worker->has_fixed = true;
done:
    QW_DEVICE_FREE(backend, scores);
    return status;
}

/* Whatever the caller has made of an unknown label, such as NaN, counts for nothing. */
static qw_status import_gradients(const qw_round_state *round, const qw_array *given,
                                  qw_error *err) {
    const qw_share *share = round->share;
    const qw_known_args args = {.labels = share->labels, .gradients = round->worker->gradients};
    QW_CHECK(qw_gradients_import(share, given, round->n_classes, args.gradients, err));
    if (!share->n_partial_columns) return QW_OK;
    return qw_steps_run(share->backend,
                        QW_STEP(qw_forget_unknown, &args, share->n_rows * round->n_classes), err);
}

static qw_status find_gradients(const qw_round_state *round, qw_error *err) {
    const qw_worker *worker = round->worker;
    const qw_array *given = round->job->request->derivatives;
    if (given) return import_gradients(round, given, err);
    qw_objective_note_fitted(worker->objective, round->job->n_fitted);
    if (!round->is_forest)
        return qw_objective_gradients(worker->objective, round->fitted_scores,
                                      round->derivatives.round, worker->gradients, err);
    if (!worker->has_fixed) QW_CHECK(fix_gradients(round, err));
    return QW_DEVICE_COPY(round->share->backend, worker->gradients, worker->fixed,
                          round->share->n_rows * round->n_classes, err);
}

/* Leaves `scores` as they will be but for the new trees. */
static qw_status prepare_scores(qw_round_state *round, int32_t member, qw_error *err) {
    qw_trainer *trainer = round->job->trainer;
    const qw_drop *drop = &round->job->drop;
    if (round->is_forest || round->derivatives.round == 0)
        QW_CHECK(qw_worker_start_scores(trainer, member, round->starts, err));
    if (round->is_forest) return QW_OK;
    round->fitted_scores = round->scores;
    if (drop->count == 0) return add_biases(round, round->scores, err);
    QW_CHECK(qw_worker_drop(trainer, member, drop, err));
    round->fitted_scores = round->worker->undropped;
    const qw_return_args args = {round->scores, round->fitted_scores, drop->count / drop->divisor};
    return qw_steps_run(round->share->backend,
                        QW_STEP(qw_return_dropped, &args, round->share->n_rows * round->n_classes),
                        err);
}

static qw_status sample_rows(qw_round_state *round, qw_error *err) {
    qw_worker *worker = round->worker;
    if (qw_is_goss_round(round->params, round->derivatives.round)) {
        worker->n_bags = 0;
        QW_CHECK(
            qw_draw_goss(&round->derivatives, round->params, round->number, worker->in_bag, err));
    } else if (qw_is_bagging(round->params)) {
        const int64_t bag =
            qw_random_state_next_bag(&round->random_state, round->params, round->derivatives.round);
        if (worker->n_bags != bag + 1)
            QW_CHECK(qw_draw_bag(round->share, round->params, bag, worker->in_bag, err));
        worker->n_bags = bag + 1;
    } else {
        return QW_OK;
    }
    round->derivatives.in_bag = worker->in_bag;
    return QW_OK;
}

qw_status qw_round_scale(qw_round_state *round, const qw_derivatives *derivatives,
                         qw_gradient *room, qw_scales *out, qw_error *err) {
    const qw_params *params = round->params;
    round->grown_from = params->use_quantized_grad ? room : derivatives->items;
    if (!params->use_quantized_grad)
        return qw_scales_find(derivatives, qw_gradient_bits(params, round->share), out, err);
    const qw_quantization quantization = {
        .params = params,
        .has_constant_hessian = qw_objective_has_constant_hessian(round->worker->objective) &&
                                params->data_sample_strategy != QW_SAMPLING_GOSS,
        .first_tree = round->number * round->n_classes,
        .out = room};
    return qw_scales_quantize(derivatives, &quantization, out, err);
}

static qw_status find_scales(qw_round_state *round, qw_error *err) {
    const qw_params *params = round->params;
    const qw_worker *worker = round->worker;
    if (params->use_quantized_grad && params->quant_train_renew_leaf) {
        QW_CHECK(QW_MALLOC(&round->true_scales, round->n_classes, err));
        QW_CHECK(qw_scales_find(&round->derivatives, qw_gradient_bits(params, round->share),
                                round->true_scales, err));
    }
    return qw_round_scale(round, &round->derivatives,
                          worker->quantized ? worker->quantized : worker->gradients, round->scales,
                          err);
}

/* ---- Trees ---------------------------------------------------------------------------------- */

qw_status qw_round_make_constant(const qw_round_state *round, int32_t class_number, qw_error *err) {
    qw_start_score start = round->starts[class_number];
    const double step = qw_objective_lone_leaf(round->worker->objective, class_number);
    if (start.constant == 0) start.constant += round->job->drop.rate * step;
    QW_CHECK(qw_tree_of_constant(start.constant, round->share->n_global_rows,
                                 &round->trees[class_number], err));
    return qw_scores_shift(round->share, round->scores + class_number * round->share->n_rows,
                           round->is_forest ? start.constant : start.constant - start.bias, err);
}

qw_status qw_round_finish_leaves(const qw_round_state *round, int32_t class_number,
                                 qw_row_leaves row_leaves, qw_error *err) {
    const int64_t first = class_number * round->share->n_rows;
    const qw_leaf_fit fit = {round->share, round->params, round->derivatives.items + first,
                             row_leaves};
    qw_tree **tree = &round->trees[class_number];
    if (round->true_scales)
        QW_CHECK(qw_leaves_fit(&fit, &round->true_scales[class_number], *tree, err));
    if (round->params->linear_tree && round->derivatives.round == 0 && !round->is_forest) {
        qw_linear_set_constants(*tree);
    } else if (round->params->linear_tree) {
        QW_CHECK(qw_linear_add_terms(tree, err));
        QW_CHECK(qw_linear_fit(&fit, *tree, err));
        QW_CHECK(qw_linear_prune(tree, err));
    }
    const qw_renewal renewal = {row_leaves, (*tree)->n_leaves,
                                round->fitted_scores ? round->fitted_scores + first : NULL,
                                round->starts[class_number].bias, class_number};
    QW_CHECK(qw_leaves_renew(round->worker->objective, &renewal, *tree, err));
    qw_tree_scale(*tree, round->job->drop.rate);
    const double bias = round->starts[class_number].bias;
    if (bias != 0 && round->is_forest) qw_tree_add_bias(*tree, bias);
    return QW_OK;
}

static qw_status finish_tree(const qw_round_state *round, int32_t class_number,
                             const qw_grown_tree *grown, qw_error *err) {
    if (grown->n_leaves == 1) return qw_round_make_constant(round, class_number, err);
    QW_CHECK(qw_tree_from_grown(grown, round->share->binning, &round->trees[class_number], err));
    QW_CHECK(qw_round_finish_leaves(round, class_number, grown->row_leaves, err));
    qw_tree *tree = round->trees[class_number];

    /* Boosting has put the bias into the scores already. */
    const double bias = round->starts[class_number].bias;
    QW_CHECK(qw_apply_leaves(round->share, tree, grown->row_leaves,
                             round->scores + class_number * round->share->n_rows, err));
    if (bias != 0 && !round->is_forest) qw_tree_add_bias(tree, bias);
    return QW_OK;
}

/* The class trees that grow together. */
typedef struct tree_batch {
    int32_t capacity;
    int32_t count;
    qw_tree_request *requests;
    qw_grown_tree *grown;
    uint8_t *offered; /* NULL if every tree may use every feature */
} tree_batch;

static qw_status request_tree(qw_round_state *round, int32_t class_number, tree_batch *batch,
                              qw_error *err) {
    const int32_t n_features = round->share->bins.n_features;
    if (n_features == 0 || !qw_objective_trains_class(round->worker->objective, class_number))
        return qw_round_make_constant(round, class_number, err);
    uint8_t *offered = batch->offered ? batch->offered + (int64_t)batch->count * n_features : NULL;
    batch->requests[batch->count++] = (qw_tree_request){
        round->grown_from + class_number * round->share->n_rows, round->scales[class_number],
        offered, round->number * round->n_classes + class_number,
        qw_objective_split_cost(round->worker->objective, class_number)};
    return qw_random_state_next_features(&round->random_state, round->params, offered, err);
}

/* `is_known` is NULL, or says which rows have a label for these trees. */
static qw_status grow_batch(const qw_round_state *round, tree_batch *batch, const uint8_t *is_known,
                            qw_error *err) {
    const uint8_t *in_bag = round->derivatives.in_bag;
    if (batch->count == 0) return QW_OK;
    QW_CHECK(qw_bag_of_known(round->share, is_known, &round->worker->known_in_bag, &in_bag, err));
    QW_CHECK(qw_grower_grow(round->worker->grower, batch->requests, batch->count, in_bag,
                            batch->grown, err));
    for (int32_t i = 0; i < batch->count; i++) {
        const int32_t class_number = (int32_t)(batch->requests[i].number % round->n_classes);
        QW_CHECK(finish_tree(round, class_number, &batch->grown[i], err));
    }
    batch->count = 0;
    return QW_OK;
}

static qw_status grow_trees(qw_round_state *round, qw_error *err) {
    qw_status status = QW_OK;
    tree_batch batch = {.capacity = qw_grower_capacity(round->worker->grower)};
    QW_TRY(find_scales(round, err));
    QW_TRY(QW_MALLOC(&batch.requests, batch.capacity, err));
    QW_TRY(QW_MALLOC(&batch.grown, batch.capacity, err));
    if (qw_features_offered(&round->random_state, round->params) < round->share->bins.n_features)
        QW_TRY(QW_MALLOC(&batch.offered, (int64_t)batch.capacity * round->share->bins.n_features,
                         err));
    for (int32_t i = 0; i < round->n_classes; i++) {
        /* Trees that grow together have the same rows. */
        const uint8_t *is_known = qw_objective_rows(round->worker->objective, i)->is_known;
        if (is_known) QW_TRY(grow_batch(round, &batch, NULL, err));
        QW_TRY(request_tree(round, i, &batch, err));
        if (is_known || batch.count == batch.capacity)
            QW_TRY(grow_batch(round, &batch, is_known, err));
    }
    QW_TRY(grow_batch(round, &batch, NULL, err));
done:
    qw_free(batch.offered);
    qw_free(batch.grown);
    qw_free(batch.requests);
    return status;
}

/* ---- The round ------------------------------------------------------------------------------ */

static void free_finished(qw_finished_round *finished, int32_t n_classes) {
    free_trees(finished->trees, n_classes);
    qw_free(finished->objective_state);
    *finished = (qw_finished_round){0};
}

static qw_status hand_over(qw_round_state *round, qw_round_job *job, qw_error *err) {
    qw_finished_round *finished = &job->finished;
    finished->trees = round->trees;
    round->trees = NULL;
    finished->random_state = round->random_state;
    for (int32_t i = 0; i < round->n_classes; i++)
        if (round->starts[i].bias != 0 && !round->is_forest) finished->hidden_rate = job->drop.rate;
    const int32_t size = round->is_forest ? 0 : qw_objective_state_size(round->worker->objective);
    if (size == 0) return QW_OK;
    QW_CHECK(QW_MALLOC(&finished->objective_state, size, err));
    finished->objective_state_size = size;
    return qw_objective_get_state(round->worker->objective, finished->objective_state, err);
}

/* The run's first round may have biases, which a GPU that works ahead does not know of. */
static qw_status take_first_round(qw_round_state *round, qw_round_job *job, qw_error *err) {
    qw_trainer *trainer = job->trainer;
    qw_finished_round *finished = &job->finished;
    QW_CHECK(qw_resident_take_round(trainer, finished, err));
    job->is_resident = finished->trees != NULL;
    if (!job->is_resident) return QW_OK;
    qw_free((void *)round->trees);
    round->trees = finished->trees;
    finished->trees = NULL;
    round->random_state = finished->random_state;
    for (int32_t i = 0; i < round->n_classes; i++) {
        const qw_start_score start = round->starts[i];
        if (round->trees[i]->n_leaves > 1) {
            if (start.bias != 0) qw_tree_add_bias(round->trees[i], start.bias);
            continue;
        }
        if (start.constant != start.bias) qw_resident_stop(round->worker);
        qw_tree_free(round->trees[i]);
        round->trees[i] = NULL;
        QW_CHECK(qw_round_make_constant(round, i, err));
    }
    if (round->derivatives.round > 0) return QW_OK;
    /* The trees bring the biases with them when the scores catch up. */
    trainer->sets[0]->parts->has_scores = false;
    return qw_scored_set_follow(trainer->sets[0], 0, &trainer->trees, false, err);
}

static qw_status make_round(qw_round_state *round, qw_error *err) {
    QW_CHECK(find_gradients(round, err));
    QW_CHECK(sample_rows(round, err));
    return qw_shares_trees(round->params) ? qw_round_grow_shared(round, err)
                                          : grow_trees(round, err);
}

static qw_status run_round(void *context, const qw_member *member, qw_error *err) {
    qw_round_job *job = context;
    qw_trainer *trainer = job->trainer;
    QW_CHECK(qw_progress("training", job->request->n_done, job->request->n_total, err));
    QW_CHECK(qw_worker_prepare(trainer, member, err));
    if (member->index == 0)
        free_finished(&job->finished, trainer->n_classes); /* of a try on another device */
    if (member->index == 0 && trainer->n_own_rounds > 0) {
        QW_CHECK(qw_resident_take_round(trainer, &job->finished, err));
        job->is_resident = job->finished.trees != NULL;
        if (job->is_resident) return QW_OK;
    }
    QW_CHECK(qw_scored_set_follow(trainer->sets[0], member->index, &trainer->trees,
                                  trainer->params->boosting == QW_BOOSTING_DART, err));

    qw_worker *worker = &trainer->workers[member->index];
    const int32_t n_rounds = qw_trainer_n_rounds(trainer);
    qw_round_state round = {
        .job = job,
        .params = trainer->params,
        .worker = worker,
        .share = worker->share,
        .n_classes = trainer->n_classes,
        .is_forest = trainer->params->boosting == QW_BOOSTING_RF,
        .number = n_rounds + job->random_state.n_discarded,
        .random_state = job->random_state,
        .scores = trainer->sets[0]->parts[member->index].scores,
        .derivatives = {worker->share, worker->gradients, trainer->n_classes, NULL, n_rounds}};
    qw_status status = QW_OK;
    QW_TRY(QW_CALLOC(&round.starts, round.n_classes, err));
    QW_TRY(QW_CALLOC(&round.scales, round.n_classes, err));
    QW_TRY(QW_CALLOC(&round.trees, round.n_classes, err));
    QW_TRY(prepare_scores(&round, member->index, err));
    if (member->index == 0 && trainer->n_own_rounds == 0)
        QW_TRY(take_first_round(&round, job, err));
    if (!round.trees[0]) QW_TRY(make_round(&round, err));
    if (member->index == 0) QW_TRY(hand_over(&round, job, err));
done:
    worker->has_undropped = false;
    free_trees(round.trees, round.n_classes);
    qw_free(round.true_scales);
    qw_free(round.scales);
    qw_free(round.starts);
    return status;
}

/* Nothing of the round stays but its draws, so that the next one tries something else. */
static qw_status discard_round(qw_trainer *trainer, qw_round_job *job, qw_error *err) {
    for (int32_t i = 0; i < trainer->devices.count && job->drop.count; i++)
        trainer->sets[0]->parts[i].has_scores = false;
    qw_random_state *random_state = &job->finished.random_state;
    random_state->n_discarded++;
    QW_CHECK(qw_random_state_record(random_state, trainer->params, trainer->model, err));
    trainer->random_state = *random_state;
    return QW_OK;
}

static qw_status keep_round(qw_trainer *trainer, qw_round_job *job, qw_error *err) {
    const qw_status status = qw_trainer_commit(trainer, &job->finished, &job->drop, err);
    if (status != QW_OK)
        qw_trainer_release(trainer);
    else if (job->is_resident)
        qw_resident_follow_model(trainer);
    else
        qw_scored_set_hold(trainer->sets[0], &trainer->trees);
    return status;
}

/* A tree of a random forest has its vote even if it is one leaf, and such a tree still moves the
 * standard deviation of a calibrated normal. */
static qw_status settle_round(qw_trainer *trainer, qw_round_job *job, bool *no_split,
                              qw_error *err) {
    bool is_futile =
        trainer->params->boosting != QW_BOOSTING_RF && !qw_is_calibrated(trainer->params);
    for (int32_t i = 0; i < trainer->n_classes; i++)
        is_futile &= job->finished.trees[i]->n_leaves == 1;
    if (is_futile && trainer->trees.count > 0)
        QW_CHECK(discard_round(trainer, job, err));
    else
        QW_CHECK(keep_round(trainer, job, err));
    if (is_futile)
        qw_log(
            trainer->params->verbosity, QW_LOG_WARNING,
            "Stopped training because there are no more leaves that meet the split requirements");
    if (no_split) *no_split = is_futile;
    return QW_OK;
}

static qw_status plan_round(qw_trainer *trainer, qw_round_job *job, qw_error *err) {
    QW_CHECK(qw_trainer_refresh(trainer, err));
    const qw_params *params = trainer->params;
    const qw_array *given = job->request->derivatives;
    if (!given && params->objective == QW_OBJECTIVE_CUSTOM)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "No objective function provided: objective=custom needs the caller's "
                       "gradients in every round");
    if (given && params->objective != QW_OBJECTIVE_CUSTOM)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "The caller's gradients need objective=custom, but objective=%s",
                       qw_objective_name(params->objective));
    const int64_t n_rows = trainer->sets[0]->dataset->n_rows;
    for (int i = 0; given && i < 2; i++)
        QW_CHECK(qw_array_expect(&given[i], i ? "the hessians" : "the gradients", n_rows,
                                 trainer->n_classes, err));
    if (trainer->trees.count > INT32_MAX - trainer->n_classes)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "A model holds at most %d trees", INT32_MAX);
    if (qw_is_calibrated(params)) QW_CHECK(qw_trainer_count_fitted(trainer, &job->n_fitted, err));
    job->random_state = trainer->random_state;
    return qw_dart_draw(&trainer->dart, params, &job->random_state.drops, &job->drop, err);
}

qw_status qw_trainer_round(qw_trainer *trainer, const qw_round_request *request, bool *no_split,
                           qw_error *err) {
    qw_round_job job = {.trainer = trainer, .request = request};
    qw_status status = QW_OK;
    QW_TRY(qw_trainer_gate(trainer, plan_round(trainer, &job, err), err));
    QW_TRY(qw_trainer_perform(trainer, run_round, &job, err));
    QW_TRY(settle_round(trainer, &job, no_split, err));
done:
    free_finished(&job.finished, trainer->n_classes);
    qw_free(job.drop.rounds);
    return status;
}
