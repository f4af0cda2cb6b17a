/* A round whose outputs share one tree. It grows from a sketch of their gradients, so its
 * histograms cost what one output's would. One pass then sums every output's own gradients over its
 * leaves, and the model gets a tree for each output, all with the same splits. */
#include "base/memory.h"
#include "cluster/reduce.h"
#include "steps/shared.h"
#include "train/apply_trees.h"
#include "train/convert.h"
#include "train/leaves.h"
#include "train/linear.h"
#include "train/round.h"
#include "train/sample.h"
#include "train/sketch.h"

enum { CPU_ITEM_ROWS = 2048, SURVEY_COUNTERS = 2 * QW_EXPONENT_COUNTERS };

/* Gives each output's table, over all ranks, in host memory that is the caller's even on failure.
 */
static qw_status tally_outputs(const qw_round_state *round, const qw_step *step,
                               qw_output_tally_args args, int64_t **out, qw_error *err) {
    const qw_share *share = round->share;
    const int64_t n_counters = (int64_t)round->n_classes * args.n_counters;
    args.gradients = round->derivatives.items;
    args.n_rows = share->n_rows;
    args.item_rows = share->backend->gpu == QW_CPU ? CPU_ITEM_ROWS : 1;
    const int64_t n_items = qw_divide_up(share->n_rows, args.item_rows) * round->n_classes;
    const int32_t item_rows = (int32_t)QW_MAX(QW_MIN(args.item_rows, share->n_rows), 1);
    QW_CHECK(QW_MALLOC(out, n_counters, err));
    return qw_reduce_total(share->backend, share->ranks,
                           (qw_step_call){step, &args, n_items, item_rows}, *out, n_counters, err);
}

/* ---- The splits ----------------------------------------------------------------------------- */

/* Finds each output's scales, and the sizes of its derivatives. */
static qw_status survey(const qw_round_state *round, qw_output_size *sizes, qw_error *err) {
    qw_status status = QW_OK;
    const qw_output_tally_args args = {.n_counters = SURVEY_COUNTERS,
                                       .in_bag = round->derivatives.in_bag};
    int64_t *counts = NULL;
    QW_TRY(tally_outputs(round, &qw_survey_outputs_step, args, &counts, err));
    QW_TRY(qw_scales_choose(&round->derivatives, qw_gradient_bits(round->params, round->share),
                            counts, round->scales, err));
    for (int32_t k = 0; k < round->n_classes; k++)
        if (qw_objective_trains_class(round->worker->objective, k))
            sizes[k] = qw_output_size_of(counts + (int64_t)k * SURVEY_COUNTERS);
done:
    qw_free(counts);
    return status;
}

static qw_status make_sketch(const qw_round_state *round, qw_error *err) {
    qw_status status = QW_OK;
    const qw_share *share = round->share;
    qw_sketch_args args = {round->derivatives.items, NULL, share->n_rows, round->n_classes,
                           round->worker->sketch};
    qw_output_size *sizes = NULL;
    qw_gradient *factors = NULL;
    QW_TRY(QW_CALLOC(&sizes, round->n_classes, err));
    QW_TRY(QW_MALLOC(&factors, round->n_classes, err));
    QW_TRY(survey(round, sizes, err));
    const qw_sketch_request request = {round->params, round->number, sizes,
                                       &round->job->trainer->trees};
    QW_TRY(qw_sketch_choose(&request, factors, err));
    QW_TRY(QW_DEVICE_DUPLICATE(share->backend, &args.factors, factors, round->n_classes, err));
    QW_TRY(qw_steps_run(share->backend,
                        (qw_step_call){&qw_sketch_rows_step, &args, args.n_rows, args.n_outputs},
                        err));
done:
    QW_DEVICE_FREE(share->backend, args.factors);
    qw_free(factors);
    qw_free(sizes);
    return status;
}

/* Takes the rows that have no known label at all out of the bag. */
static qw_status narrow_bag(const qw_round_state *round, const uint8_t **in_bag, qw_error *err) {
    const qw_share *share = round->share;
    qw_worker *worker = round->worker;
    if (share->n_partial_columns < round->n_classes) return QW_OK;
    if (!worker->is_labelled) {
        QW_CHECK(QW_DEVICE_ALLOC(share->backend, &worker->is_labelled, share->n_rows, err));
        const qw_known_args args = {share->labels, share->n_rows, round->n_classes,
                                    worker->is_labelled, NULL};
        QW_CHECK(qw_steps_run(share->backend, QW_STEP(qw_find_labelled, &args, args.n_rows), err));
    }
    return qw_bag_of_known(share, worker->is_labelled, &worker->known_in_bag, in_bag, err);
}

static qw_status grow(qw_round_state *round, qw_grown_tree *out, qw_error *err) {
    qw_status status = QW_OK;
    const int32_t n_features = round->share->bins.n_features;
    qw_derivatives sketch = round->derivatives;
    sketch.items = round->worker->sketch;
    sketch.n_classes = 1;
    qw_tree_request request = {.number = round->number * round->n_classes};
    uint8_t *offered = NULL;
    QW_CHECK(make_sketch(round, err));
    QW_CHECK(narrow_bag(round, &sketch.in_bag, err));
    QW_CHECK(qw_round_scale(round, &sketch, sketch.items, &request.scales, err));
    if (qw_features_offered(&round->random_state, round->params) < n_features)
        QW_CHECK(QW_MALLOC(&offered, n_features, err));
    QW_TRY(qw_random_state_next_features(&round->random_state, round->params, offered, err));
    request.gradients = round->grown_from;
    request.offered = offered;
    QW_TRY(qw_grower_grow(round->worker->grower, &request, 1, sketch.in_bag, out, err));
done:
    qw_free(offered);
    return status;
}

/* ---- The leaves ----------------------------------------------------------------------------- */

/* `*out` is the caller's even on failure. */
static qw_status sum_leaves(const qw_round_state *round, const qw_grown_tree *grown, int64_t **out,
                            qw_error *err) {
    const qw_share *share = round->share;
    qw_output_tally_args args = {.n_counters = grown->n_leaves * QW_LEAF_COUNTERS,
                                 .labels = share->n_partial_columns ? share->labels : NULL,
                                 .row_leaves = grown->row_leaves};
    QW_CHECK(
        QW_DEVICE_DUPLICATE(share->backend, &args.scales, round->scales, round->n_classes, err));
    const qw_status status = tally_outputs(round, &qw_sum_outputs_step, args, out, err);
    QW_DEVICE_FREE(share->backend, args.scales);
    QW_CHECK(status);
    const int64_t count = (int64_t)round->n_classes * grown->n_leaves;
    for (int64_t i = 0; !share->n_partial_columns && i < count; i++)
        (*out)[i * QW_LEAF_COUNTERS + 2] = grown->leaves[i % grown->n_leaves].count;
    return QW_OK;
}

/* A class that no row has, or that all have, gets the same value in every leaf. */
static void flatten(const qw_round_state *round, int32_t output) {
    const qw_start_score start = round->starts[output];
    qw_tree *tree = round->trees[output];
    qw_tree_scale(tree, 0);
    qw_tree_add_bias(tree, round->is_forest ? start.constant : start.constant - start.bias);
}

/* Neither a percentile nor a linear model may rest on fewer known labels than a leaf needs. */
static qw_status hold_thin_leaves(const qw_round_state *round, int32_t output, const int64_t *sums,
                                  qw_error *err) {
    qw_tree *tree = round->trees[output];
    for (int64_t i = 0; i < tree->n_leaves; i++) {
        qw_tree_leaf *leaf = &tree->leaves[i];
        if (sums[i * QW_LEAF_COUNTERS + 2] >= QW_MAX(round->params->min_data_in_leaf, 1)) continue;
        if (qw_objective_renews_leaves(round->worker->objective))
            leaf->value = round->is_forest ? round->starts[output].bias : 0;
        if (tree->is_linear) leaf->constant = leaf->value;
        leaf->n_terms = 0;
    }
    return tree->is_linear ? qw_linear_prune(&round->trees[output], err) : QW_OK;
}

static qw_status fit_outputs(const qw_round_state *round, const qw_grown_tree *grown,
                             qw_error *err) {
    qw_status status = QW_OK;
    int64_t *sums = NULL;
    QW_TRY(sum_leaves(round, grown, &sums, err));
    QW_TRY(qw_tree_from_grown(grown, round->share->binning, &round->trees[0], err));
    for (int32_t k = 1; k < round->n_classes; k++)
        QW_TRY(qw_tree_copy(round->trees[0], &round->trees[k], err));
    for (int32_t k = 0; k < round->n_classes; k++) {
        const int64_t *own = sums + (int64_t)k * grown->n_leaves * QW_LEAF_COUNTERS;
        const qw_output_fit fit = {round->params, round->share->features, grown, &round->scales[k],
                                   own};
        QW_TRY(qw_leaves_fit_output(&fit, round->trees[k], err));
        QW_TRY(qw_round_finish_leaves(round, k, grown->row_leaves, err));
        if (round->share->n_partial_columns) QW_TRY(hold_thin_leaves(round, k, own, err));
        if (!qw_objective_trains_class(round->worker->objective, k)) flatten(round, k);
    }
done:
    qw_free(sums);
    return status;
}

qw_status qw_round_grow_shared(qw_round_state *round, qw_error *err) {
    qw_grown_tree grown = {.n_leaves = 1};
    if (round->share->bins.n_features > 0) QW_CHECK(grow(round, &grown, err));
    if (grown.n_leaves == 1) {
        for (int32_t k = 0; k < round->n_classes; k++)
            QW_CHECK(qw_round_make_constant(round, k, err));
        return QW_OK;
    }
    QW_CHECK(fit_outputs(round, &grown, err));
    QW_CHECK(qw_apply_shared_leaves(round->share, round->trees, round->n_classes, grown.row_leaves,
                                    round->scores, err));

    /* Boosting has put the biases into the scores already. */
    for (int32_t k = 0; k < round->n_classes && !round->is_forest; k++)
        if (round->starts[k].bias != 0) qw_tree_add_bias(round->trees[k], round->starts[k].bias);
    return QW_OK;
}
