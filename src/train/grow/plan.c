/* Chooses the nodes of the next wave.
 *
 * Best-first growth is sequential, and a GPU would idle through its hundreds of round trips. So
 * after committing every split whose children are known, the planner orders the other nodes that it
 * knows, and expands together all those that best-first growth would split if no better ones turned
 * up. Only commit() decides what enters the tree, and it follows best-first order exactly, so
 * nothing else here can change a tree. */
#include "base/log.h"
#include "train/grow/state.h"

static void enqueue(qw_leaf_queue *queue, const qw_tree_state *tree, int32_t index) {
    const qw_growing_node *node = &tree->nodes[index];
    if (node->best.gain > 0)
        qw_leaf_queue_push(
            queue, (qw_queued){node->best.gain, node->best.rule.feature, node->leaf, index});
}

static void renew_queue(qw_tree_state *tree) {
    tree->queue.count = 0;
    for (int32_t i = 0; i < tree->leaves.count; i++)
        enqueue(&tree->queue, tree, tree->leaves.items[i]);
    tree->queue_is_outdated = false;
}

void qw_number_split(qw_tree_state *tree, qw_growing_node *node) {
    node->number = tree->leaves.count - 1;
    tree->nodes[node->left].leaf = node->leaf;
    tree->nodes[node->left + 1].leaf = tree->leaves.count;
    tree->leaves.items[node->leaf] = node->left;
    qw_list_add(&tree->leaves, node->left + 1);
}

static void commit(qw_grower *grower, qw_tree_state *tree, int32_t index) {
    qw_growing_node *node = &tree->nodes[index];
    qw_number_split(tree, node);
    tree->least_gain = QW_MIN(tree->least_gain, node->best.gain);
    if (tree->leaves.count < grower->rules.max_leaves)
        qw_monotone_after_commit(grower, (qw_wave_node){tree, index});
}

void qw_request_search(qw_tree_state *tree, int32_t index, int32_t scope) {
    qw_growing_node *node = &tree->nodes[index];
    if (!node->is_pending) qw_list_add(&tree->pending, index);
    if (!node->is_pending || scope == QW_SEARCH_ALL) node->scope = scope;
    node->is_pending = true;
    tree->queue_is_outdated = true;
}

static qw_status plan_pending(qw_grower *grower, qw_tree_state *tree, qw_error *err) {
    for (bool is_added = true; is_added && tree->pending.count > 0;) {
        const qw_wave_node at = {tree, tree->pending.items[tree->pending.count - 1]};
        const qw_growing_node *node = qw_node_at(at);
        if (node->needs_counts && !node->cells)
            return qw_wave_add_search(grower, at, QW_SEARCH_NONE, &is_added, err);
        QW_CHECK(node->needs_counts ? qw_wave_add_counting(grower, at, node->scope, &is_added, err)
                                    : qw_wave_add_search(grower, at, node->scope, &is_added, err));
        qw_node_at(at)->is_pending = !is_added;
        tree->pending.count -= is_added;
    }
    return QW_OK;
}

/* Expands a node; or readies it for a later wave to do so, if it lacks its histogram or counts. */
static qw_status expand(qw_grower *grower, qw_wave_node at, bool is_last_split, bool *is_added,
                        qw_error *err) {
    const qw_growing_node *node = qw_node_at(at);
    const bool searches_children = !is_last_split && node->depth + 1 < grower->rules.max_depth;
    const bool counts_first = qw_counts_first(grower, at);
    if ((searches_children || counts_first) && !node->cells)
        return qw_wave_add_search(grower, at, QW_SEARCH_NONE, is_added, err);
    if (counts_first) return qw_wave_add_counting(grower, at, QW_SEARCH_ALL, is_added, err);
    QW_CHECK(qw_wave_add_split(grower, at, searches_children, is_added, err));
    if (*is_added) qw_monotone_after_expanding(grower, at);
    return QW_OK;
}

/* Makes the split that is certainly next, and has the leaves that it affects searched again. */
static qw_status split_in_order(qw_grower *grower, qw_wave_node at, qw_error *err) {
    const bool is_last_split = at.tree->leaves.count + 1 == grower->rules.max_leaves;
    bool is_added = false;
    QW_CHECK(expand(grower, at, is_last_split, &is_added, err));
    if (!qw_node_at(at)->left) return QW_OK;
    commit(grower, at.tree, at.node);
    at.tree->queue_is_outdated = true;
    QW_CHECK(qw_costs_after_split(grower, at, err));
    return is_last_split ? QW_OK : plan_pending(grower, at.tree, err);
}

/* A forced split that cannot be made ends them all, and `*is_planned` is false. */
static qw_status plan_forced(qw_grower *grower, qw_tree_state *tree, bool *is_planned,
                             qw_error *err) {
    const qw_wave_node at = {tree, tree->forced.items[tree->n_forced_done]};
    *is_planned = qw_node_at(at)->depth < grower->rules.max_depth;
    bool is_added = false;
    if (*is_planned && !qw_node_at(at)->cells)
        return qw_wave_add_search(grower, at, QW_SEARCH_NONE, &is_added, err);
    qw_forced_outcome outcome = QW_FORCED_REFUSED;
    if (*is_planned) QW_CHECK(qw_forced_apply(grower, at, &outcome, err));
    if (outcome == QW_FORCED_NEEDS_COUNTS)
        return qw_wave_add_counting(grower, at, QW_SEARCH_NONE, &is_added, err);
    *is_planned = outcome == QW_FORCED_MADE;
    if (!*is_planned) {
        qw_log(grower->rules.params->verbosity, QW_LOG_WARNING,
               "Forced split %d and those after it are ignored in this tree: it gains nothing, "
               "or breaks min_data_in_leaf, max_depth or a monotone constraint",
               qw_node_at(at)->forced + 1);
        tree->forced.count = tree->n_forced_done;
        return QW_OK;
    }
    QW_CHECK(split_in_order(grower, at, err));
    const qw_growing_node *node = qw_node_at(at);
    if (!node->left) return QW_OK;
    tree->n_forced_done++;
    tree->n_forced_left = -1;
    for (int32_t side = 0; side < 2; side++) {
        const int32_t next = grower->rules.forced[node->forced].children[side];
        tree->nodes[node->left + side].forced = next;
        if (next >= 0) qw_list_add(&tree->forced, node->left + side);
    }
    return QW_OK;
}

/* Expands the nodes that are worth it: those whose priority is above the floor or, once there are
 * none, a share of the splits still to be made. `n_planned` of them are in the wave already. */
static qw_status expand_others(qw_grower *grower, qw_tree_state *tree, bool is_above_floor,
                               int32_t n_planned, qw_error *err) {
    if (!grower->memory.guesses &&
        !qw_depth_bounds_leaves(grower->rules.max_depth, grower->rules.max_leaves))
        return QW_OK;
    const int32_t n_splits = grower->rules.max_leaves - tree->leaves.count;
    int32_t limit = QW_SPECULATIVE_GROUPS_PER_LEAF * grower->rules.max_leaves - tree->n_groups;
    limit = QW_MIN(limit, n_splits - n_planned);
    if (!is_above_floor)
        limit = QW_MIN(limit, n_splits * grower->memory.policy.reach_percent / 100 - n_planned);

    qw_node_list postponed = {grower->memory.stack, 0};
    for (bool is_added = true; is_added && limit > 0; limit--) {
        const qw_wave_node at = {
            tree, qw_take_childless(tree, is_above_floor ? tree->floor_priority : 0)};
        if (at.node < 0) break;
        tree->sequel_priority = QW_MIN(tree->sequel_priority, qw_node_at(at)->priority);
        if (!qw_node_is_busy(grower, qw_node_at(at)))
            QW_CHECK(expand(grower, at, false, &is_added, err));
        if (!qw_node_at(at)->left) qw_list_add(&postponed, at.node);
    }
    for (int32_t i = 0; i < postponed.count; i++) qw_queue_childless(tree, postponed.items[i]);
    return QW_OK;
}

/* Expands the next node, unless the running wave has it in hand, and the others as far as that
 * pays. */
static qw_status work_ahead(qw_grower *grower, qw_wave_node next, bool is_in_hand, qw_error *err) {
    qw_tree_state *tree = next.tree;
    qw_lookahead_add(grower, next);
    const bool is_above_floor = qw_node_at(next)->priority >= tree->floor_priority;
    tree->sequel_priority = QW_MIN(tree->sequel_priority, qw_node_at(next)->priority);
    if (is_in_hand) return expand_others(grower, tree, true, 1, err);
    bool is_added = false;
    QW_CHECK(
        expand(grower, next, tree->leaves.count + 1 == grower->rules.max_leaves, &is_added, err));
    return is_added ? expand_others(grower, tree, is_above_floor, 1, err) : QW_OK;
}

/* Commits have changed what some leaves may do, and no more can be made until those have been
 * searched again. */
static qw_status revise_leaves(qw_grower *grower, qw_tree_state *tree, qw_error *err) {
    QW_CHECK(qw_undo_pending(grower, tree, err));
    tree->lookahead.n_seen = 0;
    qw_lookahead_add(grower, (qw_wave_node){tree, 0});
    QW_CHECK(plan_pending(grower, tree, err));
    return tree->pending.count > 0 ? QW_OK : expand_others(grower, tree, true, 1, err);
}

qw_status qw_plan_tree(qw_grower *grower, qw_tree_state *tree, qw_error *err) {
    const int32_t max_leaves = grower->rules.max_leaves;
    if (tree->leaves.count == max_leaves) return QW_OK;
    if (tree->pending.count > 0) return plan_pending(grower, tree, err);
    if (grower->is_running && tree->n_nodes == 1 && qw_node_is_busy(grower, tree->nodes))
        return QW_OK; /* the root's search is not back yet */
    if (tree->n_forced_done < tree->forced.count) {
        bool is_planned = false;
        QW_CHECK(plan_forced(grower, tree, &is_planned, err));
        if (is_planned) return QW_OK;
    }
    if (tree->queue_is_outdated) renew_queue(tree);
    while (tree->queue.count > 0 && tree->leaves.count < max_leaves) {
        const qw_wave_node next = {tree, tree->queue.items[0].node};
        const qw_growing_node *node = qw_node_at(next);
        if (tree->pending.count > 0 && !qw_monotone_can_pass_pending(grower, next))
            return revise_leaves(grower, tree, err);
        if (node->is_outdated) {
            qw_request_search(tree, next.node, QW_SEARCH_ALL);
            return plan_pending(grower, tree, err);
        }
        if (!node->left && tree->is_ordered) return split_in_order(grower, next, err);
        const bool is_in_hand = grower->is_running && (node->left ? node->left >= tree->n_known
                                                                  : qw_node_is_busy(grower, node));
        if (!node->left || is_in_hand) return work_ahead(grower, next, is_in_hand, err);
        commit(grower, tree, qw_leaf_queue_pop(&tree->queue).node);
        enqueue(&tree->queue, tree, node->left);
        enqueue(&tree->queue, tree, node->left + 1);
    }
    const bool is_unsettled = tree->pending.count > 0 && tree->leaves.count < max_leaves;
    return is_unsettled ? revise_leaves(grower, tree, err) : QW_OK;
}
