/* The two ends of a tree's growth: its root, and the finished tree. */
#include "backend/steps.h"
#include "base/log.h"
#include "base/memory.h"
#include "math/random.h"
#include "steps/grow.h"
#include "train/grow/state.h"

/* ---- Features ------------------------------------------------------------------------------- */

/* Marks the features whose histograms the tree needs: those offered, and those forced on it. */
static void mark_built(const qw_grower *grower, const qw_tree_state *tree, uint8_t *is_built) {
    for (int32_t i = 0; i < grower->n_features; i++) is_built[i] |= tree->offered[i];
    for (int32_t i = 0; i < grower->rules.n_forced; i++)
        if (grower->rules.forced[i].feature >= 0) is_built[grower->rules.forced[i].feature] = 1;
}

static qw_status list_searched(qw_grower *grower, qw_tree_state *tree, qw_error *err) {
    uint8_t *is_built = grower->memory.marks;
    memset(is_built, 0, (size_t)grower->n_features);
    mark_built(grower, tree, is_built);
    int32_t count = 0;
    bool has_changed = false;
    for (int32_t i = 0; i < grower->n_features; i++) {
        if (!is_built[i] || !qw_exchange_owns(grower, i)) continue;
        has_changed |= count >= tree->rules.n_features || tree->searched[count] != i;
        tree->searched[count++] = i;
    }
    if (has_changed) {
        tree->rules.n_features = 0; /* nothing can be relied on if the upload fails */
        QW_CHECK(QW_UPLOAD(grower->backend, (int32_t *)tree->rules.features, tree->searched, count,
                           err));
    }
    tree->rules.n_features = count;
    return QW_OK;
}

static qw_status choose_features(qw_grower *grower, const qw_tree_request *requests,
                                 qw_error *err) {
    qw_grow_memory *memory = &grower->memory;
    uint8_t *is_built = memory->marks;
    bool are_whole = !grower->exchange;
    for (int32_t t = 0; t < grower->n_trees; t++) are_whole &= !requests[t].offered;
    if (are_whole && grower->n_trees <= memory->n_whole_trees) return QW_OK;
    memory->n_whole_trees = 0;
    memset(is_built, 0, (size_t)grower->n_features);
    for (int32_t t = 0; t < grower->n_trees; t++) {
        qw_tree_state *tree = &memory->trees[t];
        tree->n_offered = 0;
        for (int32_t i = 0; i < grower->n_features; i++) {
            tree->offered[i] = !requests[t].offered || requests[t].offered[i];
            tree->n_offered += tree->offered[i];
        }
        mark_built(grower, tree, is_built);
    }
    memset(memory->used_columns, 0, (size_t)grower->share->bins.n_columns);
    for (int32_t i = 0; i < grower->n_features; i++) {
        const qw_feature *feature = &grower->share->features[i];
        for (int32_t part = 0; is_built[i] && part < qw_feature_n_columns(feature); part++)
            memory->used_columns[feature->column + part] = 1;
    }
    QW_CHECK(qw_exchange_begin(grower, is_built, err));
    for (int32_t t = 0; t < grower->n_trees; t++)
        QW_CHECK(list_searched(grower, &memory->trees[t], err));
    if (are_whole) memory->n_whole_trees = grower->n_trees;
    return QW_OK;
}

/* ---- Roots ---------------------------------------------------------------------------------- */

typedef struct root_totals {
    int64_t of_tree[QW_MAX_WAVE_TREES][QW_ROOT_TERMS];
    int32_t n_own_rows;
} root_totals;

static qw_status sum_roots(qw_grower *grower, root_totals *out, qw_error *err) {
    qw_backend *backend = grower->backend;
    const qw_tree_batch *batch = &grower->memory.workspace->batch;
    int64_t *totals = grower->memory.root_totals;
    const int64_t n_totals = (int64_t)batch->n_trees * QW_ROOT_TERMS;
    QW_CHECK(QW_DEVICE_ZERO(backend, totals, n_totals, err));
    for (int64_t t = 0; t < batch->n_trees; t++) {
        const qw_growing_tree *tree = &batch->trees[t];
        const qw_root_args args = {tree->gradients, batch->in_bag, tree->scales, tree->groups,
                                   grower->memory.trees[t].hessian_limit};
        QW_CHECK(qw_steps_add(backend, QW_STEP(qw_plant_row, &args, grower->share->n_rows),
                              totals + t * QW_ROOT_TERMS, QW_ROOT_TERMS, err));
    }
    QW_CHECK(QW_DOWNLOAD(backend, (int64_t *)out->of_tree, totals, n_totals, err));
    out->n_own_rows = (int32_t)out->of_tree[0][QW_ROOT_COUNT];
    return qw_ranks_sum_host(grower->share->ranks, (int64_t *)out->of_tree, (size_t)n_totals, err);
}

/* Early eviction is not for small pools, nor where looking through one would cost more than a
 * histogram. */
static size_t count_before_evicting(const qw_grower *grower) {
    enum { TRIFLING_BYTES = 16 << 20, LOOK_BYTES = 64 };
    const size_t histogram_bytes = grower->memory.histograms.block_bytes;
    const size_t count = (size_t)grower->rules.max_leaves * (size_t)grower->n_trees *
                         (size_t)grower->memory.policy.evict_percent / 100;
    if (count * LOOK_BYTES > histogram_bytes) return SIZE_MAX;
    return QW_MAX(count, TRIFLING_BYTES / histogram_bytes);
}

static void reset_tree_state(const qw_grower *grower, const qw_scales *scales,
                             qw_tree_state *tree) {
    const qw_growth_rules *rules = &grower->rules;
    tree->n_nodes = tree->n_groups = 1;
    tree->n_set_words = tree->n_forced_done = tree->lookahead.n_seen = 0;
    tree->leaves.count = tree->holders.count = tree->pending.count = tree->forced.count = 0;
    tree->spare_groups.count = 0;
    tree->lookahead.least = 1;
    tree->queue_is_outdated = true;
    tree->n_forced_left = -1;
    const bool is_intermediate = qw_monotone_is(rules, QW_MONOTONE_INTERMEDIATE);
    tree->is_ordered = qw_costs_are_open(grower) || qw_monotone_is(rules, QW_MONOTONE_ADVANCED) ||
                       (is_intermediate && !grower->memory.policy.can_regroup);
    tree->may_undo = is_intermediate && !tree->is_ordered;
    const bool takes_all = qw_depth_bounds_leaves(rules->max_depth, rules->max_leaves);
    tree->floor_priority = qw_priority_of(
        takes_all ? 0 : tree->least_gain * grower->memory.policy.patience_percent / 100);
    tree->sequel_priority = tree->floor_priority;
    tree->least_gain = QW_INFINITY;
    tree->n_before_evicting =
        takes_all || tree->is_ordered ? SIZE_MAX : count_before_evicting(grower);

    const qw_tree_rules before = tree->rules;
    tree->rules = qw_tree_rules_of(scales, rules->params->min_sum_hessian_in_leaf);
    tree->rules.features = before.features;
    tree->rules.n_features = before.n_features;
}

static void plant_root(const qw_grower *grower, const qw_tree_request *request,
                       const int64_t *totals, qw_tree_state *tree) {
    const qw_sum sum = {totals[QW_ROOT_G], totals[QW_ROOT_H]};
    tree->nodes[0] = (qw_growing_node){
        .best = qw_no_split(),
        .sum = sum,
        .range = {-QW_INFINITY, QW_INFINITY},
        .output = qw_root_output(sum, &tree->rules, &grower->rules.split.penalty),
        .path_key = qw_random_bits(0, (uint64_t)request->number),
        .count = totals[QW_ROOT_COUNT],
        .parent = -1,
        .number = -1,
    };
    qw_list_add(&tree->leaves, 0);
    if (sum.h <= 0 || tree->n_offered == 0) return;
    qw_request_search(tree, 0, QW_SEARCH_ALL);
    if (grower->rules.n_forced > 0) qw_list_add(&tree->forced, 0);
}

qw_status qw_tree_batch_begin(qw_grower *grower, const qw_tree_request *requests,
                              const uint8_t *in_bag, qw_error *err) {
    qw_grow_memory *memory = &grower->memory;
    qw_block_pool_reset(&memory->histograms);
    qw_block_pool_reset(&memory->live_flags);
    QW_CHECK(qw_block_pool_reserve(&memory->histograms, QW_MIN_HISTOGRAMS, err));
    QW_CHECK(choose_features(grower, requests, err));

    qw_tree_batch *batch = &memory->workspace->batch;
    *batch = (qw_tree_batch){
        .n_trees = grower->n_trees, .in_bag = in_bag, .used_columns = memory->used_columns};
    for (int32_t t = 0; t < grower->n_trees; t++)
        batch->trees[t] =
            (qw_growing_tree){requests[t].gradients, requests[t].scales, memory->trees[t].groups};
    root_totals totals;
    QW_CHECK(sum_roots(grower, &totals, err));
    for (int32_t t = 0; t < grower->n_trees; t++) {
        qw_tree_state *tree = &memory->trees[t];
        QW_CHECK(QW_RESERVE(&tree->nodes, &tree->nodes_capacity, 1, err));
        reset_tree_state(grower, &requests[t].scales, tree);
        tree->split_cost = requests[t].split_cost;
        QW_CHECK(
            qw_renew_hessian_limit(grower, t, totals.of_tree[t][QW_ROOT_ABOVE_LIMIT] > 0, err));
        plant_root(grower, &requests[t], totals.of_tree[t], tree);
        tree->nodes[0].n_own_rows = totals.n_own_rows;
    }
    return grower->backend->grow->begin(memory->workspace, err);
}

/* ---- Finished trees ------------------------------------------------------------------------- */

static qw_grown_value value_of(const qw_tree_state *tree, const qw_growing_node *node) {
    return (qw_grown_value){node->output, (double)node->sum.h * tree->rules.h_unit, node->count};
}

static int32_t child_of(const qw_growing_node *child) {
    return child->number >= 0 ? child->number : ~child->leaf;
}

void qw_note_tree_size(qw_grower *grower, int32_t n_leaves) {
    if (n_leaves == grower->rules.max_leaves) return;
    qw_log(grower->rules.params->verbosity,
           grower->has_stopped_short ? QW_LOG_DEBUG : QW_LOG_WARNING,
           "No further splits with positive gain: a tree stopped at %d leaves", n_leaves);
    grower->has_stopped_short = true;
}

qw_status qw_tree_state_finish(qw_grower *grower, qw_tree_state *tree, qw_grown_tree *out,
                               qw_error *err) {
    qw_note_tree_size(grower, tree->leaves.count);
    if (tree->leaves.count < grower->rules.max_leaves) tree->least_gain = 0;
    if (tree->split_cost > 0) qw_tree_state_prune(grower, tree);
    int32_t *leaf_of_group = grower->memory.leaf_of_group;
    for (int32_t i = 0; i < tree->n_nodes; i++) { /* parents come before their children */
        qw_growing_node *node = &tree->nodes[i];
        if (i > 0 && tree->nodes[node->parent].number < 0)
            node->leaf = tree->nodes[node->parent].leaf;
        leaf_of_group[node->group] = node->leaf;
        if (node->number < 0) continue;
        const qw_growing_node *children = &tree->nodes[node->left];
        tree->grown_nodes[node->number] = (qw_grown_node){
            .rule = node->best.rule,
            .children = {child_of(&children[0]), child_of(&children[1])},
            .gain = qw_stored_gain(&grower->rules, node->best.gain),
            .value = value_of(tree, node),
        };
    }
    for (int32_t i = 0; i < tree->leaves.count; i++)
        tree->grown_leaves[i] = value_of(tree, &tree->nodes[tree->leaves.items[i]]);
    *out = (qw_grown_tree){.n_leaves = tree->leaves.count,
                           .nodes = tree->grown_nodes,
                           .leaves = tree->grown_leaves,
                           .sets = tree->sets,
                           .n_set_words = tree->n_set_words,
                           .row_leaves = {tree->groups, tree->leaf_of_group}};
    return QW_UPLOAD(grower->backend, tree->leaf_of_group, leaf_of_group, tree->n_groups, err);
}
