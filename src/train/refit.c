/* Fitting a model's leaves to new data: boosting again, with the splits as they are. */
#include "backend/array_ops.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/number.h"
#include "dataset/store.h"
#include "steps/array.h"
#include "train/apply_trees.h"
#include "train/arrays.h"
#include "train/linear.h"
#include "train/scale.h"
#include "train/trainer.h"

/* The leaves of this many trees are gathered in one pass over the caller's rows. */
enum { GATHERED_TREES = 16 };

typedef struct refit_job {
    qw_trainer *trainer;
    const qw_array *leaves;
    double first_rate;
    qw_reweighing result; /* from the first member */
} refit_job;

/* One member's work. */
typedef struct refit_state {
    refit_job *job;
    const qw_trainer *trainer;
    qw_worker *worker;
    const qw_share *share;
    bool is_forest;
    double *scores; /* a random forest's stay at the initial scores */
    qw_row_leaves row_leaves;
    qw_backend *reader; /* where the caller's leaves lie */
    uint32_t *gathered; /* in its memory */
    qw_start_score *starts;
    qw_scales *scales;
} refit_state;

static qw_status refuse_leaf(const refit_state *refit, int64_t at, qw_error *err) {
    const qw_tree_list *trees = &refit->trainer->trees;
    const int32_t tree = (int32_t)(at % trees->count);
    double leaf = 0;
    QW_CHECK(qw_array_value(refit->job->leaves, at, &leaf, err));
    return QW_FAIL(
        err, QW_ERROR_ARGUMENT, "Row %lld is said to be in leaf %s of tree %d, which has %d leaves",
        (long long)(at / trees->count), qw_spell(leaf).text, tree, trees->items[tree]->n_leaves);
}

static qw_status gather_leaves(const refit_state *refit, int32_t first, qw_error *err) {
    qw_status status = QW_OK;
    const qw_tree_list *trees = &refit->trainer->trees;
    const qw_array *leaves = refit->job->leaves;
    const int64_t start = refit->share->first_row * trees->count + first;
    const int32_t dtype = (int32_t)leaves->dtype;
    qw_leaf_column_args args = {.leaves = (const char *)leaves->data + start * qw_type_size(dtype),
                                .dtype = dtype,
                                .n_trees = QW_MIN(trees->count - first, GATHERED_TREES),
                                .row_length = trees->count,
                                .n_rows = refit->share->n_rows,
                                .out = refit->gathered};
    int32_t n_leaves[GATHERED_TREES];
    uint64_t found = 0;
    for (int32_t i = 0; i < args.n_trees; i++) n_leaves[i] = trees->items[first + i]->n_leaves;
    /* The leaves that were gathered last may still be on their way. */
    QW_CHECK(refit->share->backend->memory->wait(refit->share->backend, err));
    QW_TRY(QW_DEVICE_DUPLICATE(refit->reader, &args.n_leaves, n_leaves, args.n_trees, err));
    QW_TRY(qw_steps_max(refit->reader, QW_STEP(qw_gather_leaves, &args, args.n_rows), &found, err));
    if (found) status = refuse_leaf(refit, start + (int64_t)~found, err);
done:
    QW_DEVICE_FREE(refit->reader, args.n_leaves);
    return status;
}

static qw_status load_leaves(const refit_state *refit, int32_t index, qw_error *err) {
    const int64_t n_rows = refit->share->n_rows;
    if (n_rows == 0) return QW_OK;
    if (index % GATHERED_TREES == 0) QW_CHECK(gather_leaves(refit, index, err));
    return qw_transfer(refit->share->backend, refit->row_leaves.groups.numbers, refit->reader,
                       refit->gathered + index % GATHERED_TREES * n_rows,
                       (size_t)n_rows * sizeof *refit->gathered, err);
}

static void blend(const qw_tree *old, double kept, qw_tree *tree) {
    const double taken = 1 - kept;
    memcpy(tree->nodes, old->nodes, (size_t)(old->n_leaves - 1) * sizeof *old->nodes);
    tree->shrinkage = old->shrinkage;
    for (int32_t i = 0; i < old->n_leaves; i++) {
        qw_tree_leaf *leaf = &tree->leaves[i];
        leaf->value = kept * old->leaves[i].value + taken * leaf->value;
        leaf->constant = kept * old->leaves[i].constant + taken * leaf->constant;
    }
    for (int32_t i = 0; i < old->n_terms; i++)
        tree->terms[i].coefficient =
            kept * old->terms[i].coefficient + taken * tree->terms[i].coefficient;
}

/* Turns `tree`, a copy of the model's, into the tree that a round would make of its splits. */
static qw_status fit_tree(const refit_state *refit, int32_t index, qw_tree *tree, qw_error *err) {
    const qw_trainer *trainer = refit->trainer;
    const int32_t class_number = index % trainer->n_classes;
    const int64_t first = class_number * refit->share->n_rows;
    const bool is_first = index < trainer->n_classes;
    const qw_start_score start =
        is_first || refit->is_forest ? refit->starts[class_number] : (qw_start_score){0};
    if (tree->n_leaves == 1) {
        const double step = qw_objective_lone_leaf(refit->worker->objective, class_number);
        tree->leaves[0].value = tree->leaves[0].constant =
            start.constant != 0 ? start.constant : start.constant + refit->job->first_rate * step;
        return QW_OK;
    }
    const qw_leaf_fit fit = {refit->share, trainer->params, refit->worker->gradients + first,
                             refit->row_leaves};
    QW_CHECK(qw_leaves_fit(&fit, &refit->scales[class_number], tree, err));
    if (tree->is_linear) qw_linear_set_constants(tree);
    if (tree->is_linear && (!is_first || refit->is_forest))
        QW_CHECK(qw_linear_fit(&fit, tree, err));
    const qw_renewal renewal = {refit->row_leaves, tree->n_leaves, refit->scores + first, 0,
                                class_number};
    QW_CHECK(qw_leaves_renew(refit->worker->objective, &renewal, tree, err));

    const bool hides_rate = start.bias != 0 && tree->shrinkage == 1 && !refit->is_forest;
    qw_tree_scale(tree, hides_rate ? refit->job->first_rate : tree->shrinkage);
    qw_tree_add_bias(tree, start.bias);
    return QW_OK;
}

static qw_status refit_tree(const refit_state *refit, int32_t index, const qw_tree **out,
                            qw_error *err) {
    const qw_trainer *trainer = refit->trainer;
    const qw_tree *old = trainer->trees.items[index];
    const int32_t class_number = index % trainer->n_classes;
    double *scores = refit->scores + class_number * refit->share->n_rows;
    qw_tree *tree = NULL;
    QW_CHECK(load_leaves(refit, index, err));
    QW_CHECK(qw_tree_copy(old, &tree, err));
    *out = tree;
    QW_CHECK(fit_tree(refit, index, tree, err));
    blend(old, trainer->params->refit_decay_rate, tree);
    if (refit->is_forest) return QW_OK;
    /* The first tree brings its own bias. */
    if (index < trainer->n_classes)
        QW_CHECK(qw_scores_shift(refit->share, scores, -refit->starts[class_number].bias, err));
    return qw_apply_leaves(refit->share, tree, refit->row_leaves, scores, err);
}

static qw_status refit_round(const refit_state *refit, int32_t round, bool keeps, qw_error *err) {
    const qw_trainer *trainer = refit->trainer;
    const qw_worker *worker = refit->worker;
    QW_CHECK(qw_progress("refitting", round, qw_trainer_n_rounds(trainer), err));
    if (round == 0 || !refit->is_forest) {
        const qw_derivatives derivatives = {refit->share, worker->gradients, trainer->n_classes,
                                            NULL, round};
        QW_CHECK(qw_objective_gradients(worker->objective, refit->scores, round, worker->gradients,
                                        err));
        QW_CHECK(qw_scales_find(&derivatives, qw_gradient_bits(trainer->params, refit->share),
                                refit->scales, err));
    }
    for (int32_t i = round * trainer->n_classes; i < (round + 1) * trainer->n_classes; i++) {
        const qw_tree *tree = NULL;
        const qw_status status = refit_tree(refit, i, &tree, err);
        if (keeps) {
            qw_tree_free(refit->job->result.swaps[i].tree);
            refit->job->result.swaps[i] = (qw_tree_swap){i, tree};
        } else {
            qw_tree_free(tree);
        }
        QW_CHECK(status);
    }
    return QW_OK;
}

static qw_status open_state(refit_state *refit, int32_t member, qw_error *err) {
    qw_trainer *trainer = refit->job->trainer;
    const int64_t n_rows = refit->share->n_rows;
    int32_t most_leaves = 1;
    for (int32_t i = 0; i < trainer->trees.count; i++)
        most_leaves = QW_MAX(most_leaves, trainer->trees.items[i]->n_leaves);
    QW_CHECK(qw_row_leaves_create(refit->share, most_leaves, &refit->row_leaves, err));
    QW_CHECK(qw_place_visit(refit->job->leaves->place, 1, 0, &refit->reader, err));
    QW_CHECK(QW_DEVICE_ALLOC(refit->reader, &refit->gathered,
                             n_rows * QW_MIN(trainer->trees.count, GATHERED_TREES), err));
    QW_CHECK(QW_MALLOC(&refit->starts, trainer->n_classes, err));
    QW_CHECK(QW_MALLOC(&refit->scales, trainer->n_classes, err));
    QW_CHECK(qw_worker_start_scores(trainer, member, refit->starts, err));
    QW_CHECK(qw_scored_set_clear_scores(trainer->sets[0], member, err));
    refit->scores = trainer->sets[0]->parts[member].scores;
    for (int32_t i = 0; i < trainer->n_classes; i++)
        QW_CHECK(
            qw_scores_shift(refit->share, refit->scores + i * n_rows, refit->starts[i].bias, err));
    return QW_OK;
}

static qw_status run_refit(void *context, const qw_member *member, qw_error *err) {
    refit_job *job = context;
    qw_trainer *trainer = job->trainer;
    qw_worker *worker = &trainer->workers[member->index];
    /* The objective starts again too, without the position offsets that it has learnt. */
    QW_CHECK(qw_worker_prepare(trainer, member, err));
    qw_worker_drop_objective(worker);
    QW_CHECK(qw_objective_create(worker->share, trainer->params, &worker->objective, err));
    refit_state refit = {.job = job,
                         .trainer = trainer,
                         .worker = worker,
                         .share = worker->share,
                         .is_forest = trainer->params->boosting == QW_BOOSTING_RF};
    qw_status status = QW_OK;
    QW_TRY(open_state(&refit, member->index, err));
    for (int32_t round = 0; round < qw_trainer_n_rounds(trainer); round++)
        QW_TRY(refit_round(&refit, round, member->index == 0, err));
done:
    qw_worker_drop_objective(worker);
    qw_row_leaves_free(refit.share, &refit.row_leaves);
    if (refit.gathered) {
        (void)refit.share->backend->memory->wait(refit.share->backend, NULL);
        QW_DEVICE_FREE(refit.reader, refit.gathered);
    }
    qw_backend_free(refit.reader);
    qw_free(refit.starts);
    qw_free(refit.scales);
    return status;
}

/* LightGBM does not record the first round's rate; the second round's is the best guess. */
static qw_status find_first_rate(const qw_trainer *trainer, double *out, qw_error *err) {
    QW_CHECK(qw_trainer_first_rate(trainer, out, err));
    const int32_t end = QW_MIN(trainer->trees.count, 2 * trainer->n_classes);
    for (int32_t i = trainer->n_classes; i < end && *out == 0; i++)
        if (trainer->trees.items[i]->n_leaves > 1) *out = trainer->trees.items[i]->shrinkage;
    if (*out == 0) *out = trainer->params->learning_rate;
    return QW_OK;
}

static qw_status plan_refit(refit_job *job, qw_error *err) {
    qw_trainer *trainer = job->trainer;
    QW_CHECK(qw_trainer_refresh(trainer, err));
    if (trainer->params->objective == QW_OBJECTIVE_CUSTOM)
        return QW_FAIL(
            err, QW_ERROR_ARGUMENT,
            "Cannot refit due to null objective function: it takes a built-in objective, "
            "not objective=custom");
    QW_CHECK(qw_array_expect(job->leaves, "the leaves", trainer->sets[0]->dataset->n_rows,
                             trainer->trees.count, err));
    QW_CHECK(QW_CALLOC(&job->result.swaps, trainer->trees.count, err));
    job->result.n_swaps = trainer->trees.count;
    return find_first_rate(trainer, &job->first_rate, err);
}

qw_status qw_trainer_refit(qw_trainer *trainer, const qw_array *leaves, qw_error *err) {
    QW_CHECK(qw_trainer_check(trainer, err));
    refit_job job = {.trainer = trainer, .leaves = leaves};
    qw_status status = QW_OK;
    QW_TRY(qw_trainer_gate(trainer, plan_refit(&job, err), err));
    QW_TRY(qw_trainer_perform(trainer, run_refit, &job, err));
    const qw_model_change change = {.swaps = job.result.swaps, .n_swaps = job.result.n_swaps};
    QW_TRY(qw_trainer_change_model(trainer, &change, err));
    if (trainer->params->boosting != QW_BOOSTING_RF)
        qw_scored_set_hold(trainer->sets[0], &trainer->trees);
    QW_TRY(qw_trainer_renew_baseline(trainer, err));
done:
    qw_reweighing_free(&job.result);
    return status;
}
