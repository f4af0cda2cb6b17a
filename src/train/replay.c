#include "train/replay.h"

#include "base/log.h"
#include "base/memory.h"
#include "train/apply_trees.h"
#include "train/convert.h"
#include "train/sample.h"

typedef struct replay {
    qw_trainer *trainer;
    int32_t member;
    qw_worker *worker;
    qw_replay_needs needs;
    double *scores; /* of the rounds so far; NULL if no gradients are to be found */
} replay;

/* ---- Gradients ------------------------------------------------------------------------------ */

/* They cannot be had again from the caller, or from trees that DART has since scaled. */
static qw_status can_find_gradients(const qw_trainer *trainer, bool *out, qw_error *err) {
    const qw_params *params = trainer->params;
    *out = params->objective != QW_OBJECTIVE_CUSTOM && params->boosting != QW_BOOSTING_DART &&
           !trainer->sets[0]->init_has_trees;
    if (!*out) return QW_OK;
    return qw_trees_fit_bins(trainer->trees.items, trainer->trees.count, trainer->binning, out,
                             err);
}

static qw_status clear_scores(const replay *self, qw_error *err) {
    const qw_share *share = self->worker->share;
    const int32_t n_classes = self->trainer->n_classes;
    qw_field_values *init_scores = self->trainer->sets[0]->init_scores;
    if (init_scores) return qw_share_copy_rows(share, init_scores, n_classes, self->scores, err);
    return QW_DEVICE_ZERO(share->backend, self->scores, share->n_rows * n_classes, err);
}

static qw_status start_scores(const replay *self, qw_error *err) {
    qw_status status = QW_OK;
    const qw_share *share = self->worker->share;
    qw_start_score *starts = NULL;
    QW_CHECK(QW_MALLOC(&starts, self->trainer->n_classes, err));
    QW_TRY(clear_scores(self, err));
    QW_TRY(qw_worker_start_scores(self->trainer, self->member, starts, err));
    for (int32_t i = 0; i < self->trainer->n_classes; i++)
        QW_TRY(qw_scores_shift(share, self->scores + i * share->n_rows, starts[i].bias, err));
done:
    qw_free(starts);
    return status;
}

/* This moves the objective's position offsets too. A random forest never leaves its first round. */
static qw_status find_gradients(const replay *self, int32_t round, qw_error *err) {
    const qw_trainer *trainer = self->trainer;
    const qw_worker *worker = self->worker;
    if (trainer->params->boosting == QW_BOOSTING_RF) round = 0;
    if (round == 0) QW_CHECK(start_scores(self, err));
    if (round == 1) QW_CHECK(clear_scores(self, err)); /* the first trees bring their own bias */
    for (int32_t i = 0; round > 0 && i < trainer->n_classes; i++) {
        const qw_addend last = {trainer->trees.items[(round - 1) * trainer->n_classes + i], i,
                                false};
        QW_CHECK(qw_apply_trees(worker->share, &last, 1, self->scores, err));
    }
    return qw_objective_gradients(worker->objective, self->scores, round, worker->gradients, err);
}

static qw_status clear_offsets(qw_objective *objective, qw_error *err) {
    const int32_t size = qw_objective_state_size(objective);
    float *zeros = NULL;
    QW_CHECK(QW_CALLOC(&zeros, size, err));
    const qw_status status = qw_objective_set_state(objective, zeros, size, err);
    qw_free(zeros);
    return status;
}

/* ---- Costs ---------------------------------------------------------------------------------- */

/* A tree that the bins cannot follow was grown on other data, where its costs were paid. */
static qw_status replay_tree(const qw_worker *worker, const qw_tree *tree, const uint8_t *in_bag,
                             qw_error *err) {
    qw_status status = QW_OK;
    qw_rule *rules = NULL;
    qw_grown_node *nodes = NULL;
    qw_grown_tree grown = {.n_leaves = tree->n_leaves};
    QW_TRY(qw_tree_make_rules(tree, worker->share->binning, &rules, err));
    if (!rules || tree->n_leaves == 1) goto done;
    QW_TRY(QW_CALLOC(&nodes, tree->n_leaves, err));
    for (int32_t i = 0; i < tree->n_leaves - 1; i++) {
        nodes[i].rule = rules[i];
        memcpy(nodes[i].children, tree->nodes[i].children, sizeof nodes[i].children);
    }
    grown.nodes = nodes;
    QW_TRY(qw_row_leaves_create(worker->share, tree->n_leaves, &grown.row_leaves, err));
    QW_TRY(qw_locate_leaves(worker->share, tree, in_bag, grown.row_leaves.groups, err));
    QW_TRY(qw_grower_replay(worker->grower, &grown, in_bag, err));
done:
    qw_row_leaves_free(worker->share, &grown.row_leaves);
    qw_free(nodes);
    qw_free(rules);
    return status;
}

/* Only the rows of the round's sample pay. Where that cannot be drawn again, all do. */
static qw_status pay_for_round(const replay *self, int32_t round, qw_error *err) {
    const qw_trainer *trainer = self->trainer;
    const qw_params *params = trainer->params;
    qw_worker *worker = self->worker;
    const uint8_t *in_bag = worker->in_bag;
    const qw_derivatives derivatives = {worker->share, worker->gradients, trainer->n_classes, NULL,
                                        round};
    worker->n_bags = 0;
    if (self->scores && qw_is_goss_round(params, round))
        QW_CHECK(qw_draw_goss(&derivatives, params, round, worker->in_bag, err));
    else if (qw_is_bagging(params))
        QW_CHECK(
            qw_draw_bag(worker->share, params, round / params->bagging_freq, worker->in_bag, err));
    else
        in_bag = NULL;
    for (int32_t i = round * trainer->n_classes; i < (round + 1) * trainer->n_classes; i++)
        QW_CHECK(replay_tree(worker, trainer->trees.items[i], in_bag, err));
    return QW_OK;
}

/* ---- Rounds --------------------------------------------------------------------------------- */

static qw_status replay_rounds(const replay *self, qw_error *err) {
    const qw_trainer *trainer = self->trainer;
    qw_objective *objective = self->worker->objective;
    if (self->scores) QW_CHECK(clear_offsets(objective, err));
    for (int32_t round = 0; round < qw_trainer_n_rounds(trainer); round++) {
        QW_CHECK(qw_progress("training", 0, 0, err));
        if (self->scores) QW_CHECK(find_gradients(self, round, err));
        if (self->needs.costs) QW_CHECK(pay_for_round(self, round, err));
    }
    if (!self->scores) return QW_OK;
    return qw_objective_set_state(objective, trainer->objective_state,
                                  trainer->objective_state_size, err);
}

qw_status qw_replay(qw_trainer *trainer, int32_t member, qw_replay_needs needs, qw_error *err) {
    const qw_params *params = trainer->params;
    replay self = {trainer, member, &trainer->workers[member], needs, NULL};
    const qw_share *share = self.worker->share;
    bool finds_gradients = (needs.positions && params->boosting != QW_BOOSTING_RF) ||
                           (needs.costs && params->cegb_penalty_feature_lazy.count &&
                            params->data_sample_strategy == QW_SAMPLING_GOSS);
    if (trainer->trees.count == 0) return QW_OK;
    if (finds_gradients) QW_CHECK(can_find_gradients(trainer, &finds_gradients, err));
    if (!finds_gradients && !needs.costs) return QW_OK;
    if (finds_gradients)
        QW_CHECK(
            QW_DEVICE_ALLOC(share->backend, &self.scores, share->n_rows * trainer->n_classes, err));
    const qw_status status = replay_rounds(&self, err);
    QW_DEVICE_FREE(share->backend, self.scores);
    return status;
}
