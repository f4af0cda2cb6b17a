#include "train/leaves.h"

#include <float.h>

#include "base/memory.h"
#include "cluster/reduce.h"
#include "math/gain.h"
#include "steps/score.h"

/* A node or a leaf. */
typedef struct branch {
    qw_sum sum;
    int64_t count;
    double output;
    double low;
    double high;
} branch;

typedef struct fitting {
    const qw_params *params;
    const qw_scales *scales;
    qw_penalty penalty;
    const qw_output_fit *output; /* NULL unless the tree is shared */
    int64_t least_count;         /* a branch with fewer rows takes its parent's output */
    branch *branches;            /* by child number, so from -n_leaves */
} fitting;

/* The splits of a shared tree see to min_sum_hessian_in_leaf only for the outputs together. Each
 * output's step is bounded as if they had seen to it for that one. */
static qw_leaf_sums sums_of(const fitting *fit, const branch *at) {
    double h = (double)at->sum.h * fit->scales->h.unit;
    if (qw_shares_trees(fit->params)) h = QW_MAX(h, fit->params->min_sum_hessian_in_leaf);
    return (qw_leaf_sums){(double)at->sum.g * fit->scales->g.unit, h, at->count};
}

/* That of a node's children. */
static qw_penalty penalty_below(const fitting *fit, int32_t node) {
    qw_penalty penalty = fit->penalty;
    if (!fit->output) return penalty;
    const qw_feature *split = &fit->output->features[fit->output->grown->nodes[node].rule.feature];
    if (split->is_categorical && split->n_bins > fit->params->max_cat_to_onehot)
        penalty.l2 += fit->params->cat_l2;
    return penalty;
}

static void fit_children(const fitting *fit, const qw_tree *tree, int32_t index) {
    const qw_tree_node *node = &tree->nodes[index];
    const branch *parent = &fit->branches[index];
    const qw_penalty penalty = penalty_below(fit, index);
    branch *sides[2];
    for (int side = 0; side < 2; side++) {
        branch *child = sides[side] = &fit->branches[node->children[side]];
        const double output = child->count < fit->least_count
                                  ? parent->output
                                  : qw_leaf_output(sums_of(fit, child), parent->output, &penalty);
        child->low = parent->low;
        child->high = parent->high;
        child->output = fmin(fmax(output, child->low), child->high);
    }
    const qw_param_int_list *constraints = &fit->params->monotone_constraints;
    const int32_t direction =
        node->column < constraints->count ? constraints->items[node->column] : 0;
    if (direction == 0 || node->is_categorical) return;
    branch *lower = sides[direction < 0];
    branch *upper = sides[direction > 0];
    lower->high = upper->low = (lower->output + upper->output) / 2;
    if (lower->output > upper->output) lower->output = upper->output = lower->high;
}

/* Lists the nodes so that each comes after its parent. */
static void order_nodes(const qw_tree *tree, int32_t *order) {
    order[0] = 0;
    for (int32_t next = 0, count = 1; next < tree->n_leaves - 1; next++)
        for (int side = 0; side < 2; side++)
            if (tree->nodes[order[next]].children[side] > 0)
                order[count++] = tree->nodes[order[next]].children[side];
}

static void fit_branches(const fitting *fit, const qw_tree *tree, const int32_t *order) {
    for (int32_t i = tree->n_leaves - 2; i >= 0; i--) {
        const branch *left = &fit->branches[tree->nodes[order[i]].children[0]];
        const branch *right = &fit->branches[tree->nodes[order[i]].children[1]];
        fit->branches[order[i]].sum = qw_sum_add(left->sum, right->sum);
        fit->branches[order[i]].count = left->count + right->count;
    }
    branch *root = &fit->branches[tree->n_leaves > 1 ? 0 : ~0];
    const qw_leaf_sums sums = sums_of(fit, root);
    root->output = qw_unsmoothed_output(sums.g, sums.h, &fit->penalty);
    root->low = -QW_INFINITY;
    root->high = QW_INFINITY;
    for (int32_t i = 0; i < tree->n_leaves - 1; i++) fit_children(fit, tree, order[i]);
}

static double gain_of(const fitting *fit, int32_t child) {
    const branch *at = &fit->branches[child];
    return qw_gain_at(sums_of(fit, at), at->output, &fit->penalty);
}

/* Gives the tree the gains and weights of this output, in place of the sketch's. */
static void describe_branches(const fitting *fit, qw_tree *tree) {
    const double unit = fit->scales->h.unit;
    for (int32_t i = 0; i < tree->n_leaves; i++)
        tree->leaves[i].weight = (double)fit->branches[~i].sum.h * unit;
    for (int32_t i = 0; i < tree->n_leaves - 1; i++) {
        qw_tree_node *node = &tree->nodes[i];
        const double gain =
            gain_of(fit, node->children[0]) + gain_of(fit, node->children[1]) - gain_of(fit, i);
        node->gain = (float)QW_MAX(gain, FLT_MIN); /* a split without any is not counted */
        node->value = fit->branches[i].output;
        node->weight = (double)fit->branches[i].sum.h * unit;
    }
}

static qw_status fit_sums(fitting fit, const int64_t *counters, qw_tree *tree, qw_error *err) {
    const qw_params *params = fit.params;
    const int64_t n_leaves = tree->n_leaves;
    qw_status status = QW_OK;
    branch *branches = NULL;
    int32_t *order = NULL;
    QW_TRY(QW_CALLOC(&branches, 2 * n_leaves, err));
    QW_TRY(QW_MALLOC(&order, n_leaves, err));
    fit.penalty = (qw_penalty){params->lambda_l1, params->lambda_l2, params->max_delta_step,
                               params->path_smooth};
    fit.branches = branches + n_leaves;
    for (int64_t i = 0; i < n_leaves; i++) {
        const int64_t *own = counters + i * QW_LEAF_COUNTERS;
        fit.branches[~i] = (branch){.sum = {own[0], own[1]}, .count = own[2]};
    }
    order_nodes(tree, order);
    fit_branches(&fit, tree, order);
    for (int64_t i = 0; i < n_leaves; i++) tree->leaves[i].value = fit.branches[~i].output;
    if (fit.output) describe_branches(&fit, tree);
done:
    qw_free(order);
    qw_free(branches);
    return status;
}

qw_status qw_leaves_fit(const qw_leaf_fit *fit, const qw_scales *scales, qw_tree *tree,
                        qw_error *err) {
    const qw_share *share = fit->share;
    const int64_t n_counters = (int64_t)tree->n_leaves * QW_LEAF_COUNTERS;
    qw_status status = QW_OK;
    int64_t *counters = NULL;
    QW_CHECK(QW_MALLOC(&counters, n_counters, err));
    const qw_leaf_sum_args args = {fit->gradients, *scales, fit->row_leaves};
    QW_TRY(qw_reduce_total(share->backend, share->ranks,
                           QW_STEP(qw_sum_leaves, &args, share->n_rows), counters, n_counters,
                           err));
    QW_TRY(fit_sums((fitting){.params = fit->params, .scales = scales}, counters, tree, err));
done:
    qw_free(counters);
    return status;
}

qw_status qw_leaves_fit_output(const qw_output_fit *output, qw_tree *tree, qw_error *err) {
    const fitting fit = {.params = output->params,
                         .scales = output->scales,
                         .output = output,
                         .least_count = QW_MAX(output->params->min_data_in_leaf, 1)};
    return fit_sums(fit, output->counters, tree, err);
}

qw_status qw_leaves_renew(qw_objective *objective, const qw_renewal *renewal, qw_tree *tree,
                          qw_error *err) {
    const double unit = qw_objective_unit(objective, renewal->output);
    if (unit != 1) {
        const double shrinkage = tree->shrinkage;
        qw_tree_scale(tree, unit);
        tree->shrinkage = shrinkage;
    }
    if (!qw_objective_renews_leaves(objective)) return QW_OK;
    qw_status status = QW_OK;
    double *values = NULL;
    QW_CHECK(QW_MALLOC(&values, tree->n_leaves, err));
    for (int32_t i = 0; i < tree->n_leaves; i++) values[i] = tree->leaves[i].value;
    QW_TRY(qw_objective_renew(objective, renewal, values, err));
    for (int32_t i = 0; i < tree->n_leaves; i++) tree->leaves[i].value = values[i];
done:
    qw_free(values);
    return status;
}
